name: Stand-in for actions/checkout
description: Clones the local repository in ORIGIN.
inputs:
  fetch-depth: { description: How many commits., default: '1' }
  persist-credentials: { description: Ignored. }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        DEPTH: ${{ inputs.fetch-depth }}
      run: |
        git clone --quiet --depth "$DEPTH" "file://$ORIGIN" .
        # act approves an environment at once, so a test puts here what happens while a reviewer reads the plan.
        if [ "$GITHUB_JOB" = apply ]; then eval "${DURING_APPROVAL:-}"; fi
