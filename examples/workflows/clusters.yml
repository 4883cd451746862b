# Plans on a pull request and applies on a push, for each cluster. Each cluster gets a comment of its own.
name: Clusters

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  deploy:
    if: >-
      github.event_name == 'push' ||
      (github.event.pull_request.head.repo.id == github.event.repository.id && github.actor != 'dependabot[bot]')
    runs-on: ubuntu-latest
    strategy:
      # A failure in one cluster must not cancel a deploy that is under way in another.
      fail-fast: false
      matrix:
        include:
          - region: europe
            secret: EUROPE_KUBECONFIG
          - region: america
            secret: AMERICA_KUBECONFIG
    concurrency:
      group: shop-${{ matrix.region }}-${{ github.ref }}
      cancel-in-progress: ${{ github.event_name == 'pull_request' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: org/kapply-action@v1
        with:
          manifests: overlays/${{ matrix.region }}
          inventory: shop
          namespace: shop
          kubeconfig: ${{ secrets[matrix.secret] }}
