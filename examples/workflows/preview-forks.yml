# Previews any pull request against a throwaway cluster that holds the target branch. It needs no credentials.
# A fork's token cannot comment, so its preview is in the job summary. Do not use pull_request_target to get round that.
name: Preview without credentials

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ephemeral-preview-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      # The checkout is a merge commit, and its first parent is the target branch as it was merged.
      - run: git worktree add target-branch HEAD^1
      - uses: org/kapply-action@v1
        with:
          cluster: ephemeral
          manifests: deploy/
          base: target-branch/deploy/
          inventory: shop
          namespace: shop
