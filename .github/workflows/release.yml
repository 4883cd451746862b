# Publishing a release vX.Y.Z moves the tag vX to it. Run this by hand to move that tag back to an earlier release.
#
# GITHUB_TOKEN may not move a tag to a commit whose workflow files differ, and `permissions` cannot grant that. Store a token
# that can as the secret RELEASE_TOKEN: a fine-grained one for this repository, with write access to Contents and Workflows.
name: Release

on:
  release:
    types: [released]
  workflow_dispatch:
    inputs:
      version:
        description: The release that the major tag should point to, such as v1.2.3
        required: true

permissions:
  contents: read

concurrency: release

env:
  VERSION: ${{ inputs.version || github.event.release.tag_name }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      commit: ${{ steps.checkout.outputs.commit }}
    steps:
      - id: checkout
        uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          ref: refs/tags/${{ env.VERSION }}
          persist-credentials: false
      - uses: actions/setup-node@249970729cb0ef3589644e2896645e5dc5ba9c38 # v6.5.0
        with:
          node-version: 24
          package-manager-cache: false
      - name: The tag is the package's version, and no pre-release
        run: |
          [[ "$VERSION" =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]
          test "$VERSION" = "v$(jq --raw-output .version package.json)"
      - run: npm ci
      - uses: ./.github/actions/check-dist

  # A job of its own, so that no package's code runs beside a token that can write.
  move-major-tag:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          ref: ${{ needs.check.outputs.commit }}
          token: ${{ secrets.RELEASE_TOKEN || github.token }}
      - name: Move the tag
        run: |
          major="${VERSION%%.*}"
          if git push --force origin "HEAD:refs/tags/$major"; then exit 0; fi
          echo "::error title=The tag $major was not moved::If GitHub refuses to update a workflow, set the secret" \
            "RELEASE_TOKEN to a token with write access to Contents and Workflows, and run this job again."
          exit 1
