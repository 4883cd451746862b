# Deploys each pull request to a namespace of its own, and removes that when the pull request closes.
name: Pull request environment

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read
  pull-requests: write

# One at a time, so that the destroy never overtakes a deploy.
concurrency: environment-${{ github.event.number }}

jobs:
  environment:
    if: github.event.pull_request.head.repo.id == github.event.repository.id && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    steps:
      - if: github.event.action != 'closed'
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: github.event.action != 'closed'
        uses: org/kapply-action@v1
        with:
          command: apply
          manifests: deploy/
          inventory: shop
          namespace: pr-${{ github.event.number }}
          create-namespace: true
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          vars: |
            host: pr-${{ github.event.number }}.staging.example.com
      - if: github.event.action == 'closed'
        uses: org/kapply-action@v1
        with:
          command: destroy
          inventory: shop
          namespace: pr-${{ github.event.number }}
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          allow-delete: |
            Namespace/pr-${{ github.event.number }}
            PersistentVolumeClaim
