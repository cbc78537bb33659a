name: gpu2dra review
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: gpu2dra-review-${{ github.event.pull_request.number }}
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/gpu2dra@v0.1.0
        with:
          mode: review
          since: origin/${{ github.base_ref }}
