# Repairs drift every hour. Give it the same manifests, images and vars as the deploy: it refuses any others, so it
# cannot deploy a commit that still awaits approval.
name: Repair

on:
  schedule:
    - cron: '43 * * * *'
  workflow_dispatch:

permissions:
  contents: read

# Not the deploy's group, where a newcomer would cancel a deploy that is waiting. The inventory's lock keeps them apart.
concurrency: shop-repair

jobs:
  reconcile:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: org/kapply-action@v1
        with:
          command: reconcile
          manifests: deploy/
          inventory: shop
          namespace: shop
          kubeconfig: ${{ secrets.KUBECONFIG }}
          revert-edits: true
