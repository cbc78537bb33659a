name: gpu2dra code scanning
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
  security-events: write
jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/gpu2dra@v0.1.0
        # A push records every finding as an alert. A pull request fails on its new ones only.
        continue-on-error: ${{ github.event_name == 'push' }}
        with:
          since: ${{ github.base_ref && format('origin/{0}', github.base_ref) }}
          sarif-file: gpu2dra.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: gpu2dra.sarif
          category: gpu2dra
