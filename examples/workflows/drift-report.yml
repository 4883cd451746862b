# Fails each night if an object is unhealthy or differs from the manifests. The job summary says which. It writes nothing.
name: Drift report

on:
  schedule:
    - cron: '17 3 * * *'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  status:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: org/kapply-action@v1
        with:
          command: status
          manifests: deploy/
          inventory: shop
          namespace: shop
          kubeconfig: ${{ secrets.READ_ONLY_KUBECONFIG }}
