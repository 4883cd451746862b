name: Stand-in for actions/download-artifact
description: Copies an artifact from the local folder in ARTIFACTS.
inputs:
  name: { description: The artifact's name. }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
      run: cp "$ARTIFACTS/$NAME"/* .
