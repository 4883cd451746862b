name: Check dist
description: Fails unless dist/ is what the source builds. The packages must be installed.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        npm run bundle -- "$RUNNER_TEMP/dist"
        diff --recursive --brief dist "$RUNNER_TEMP/dist" || {
          echo '::error::dist/ is stale. Run "npm run bundle" and commit the result.'
          exit 1
        }
