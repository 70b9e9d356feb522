# Copy to .github/workflows/nightly.yml. It needs a runner of your own, with the phones attached and
# benchctl on its PATH.
name: nightly

on:
  schedule:
    - cron: "17 23 * * *"
  workflow_dispatch:

permissions:
  contents: write

concurrency: nightly

jobs:
  farm:
    runs-on: self-hosted
    # Longer than the farm's own deadline, so that the page is always written.
    timeout-minutes: 510
    steps:
      - uses: actions/checkout@v4
        with:
          # `ledger verify` looks in the history for deleted entries.
          fetch-depth: 0
      - run: bash scripts/nightly.sh bench-plans/*.toml --deadline 8h --junit reports/runs/night.xml
        env:
          NIGHTLY_PUSH: "1"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: night
          # The rest of reports/runs/ names inputs and holds logs, and whoever can read the repository can read this.
          path: |
            reports/runs/night.xml
            reports/runs/*/morning.md
          retention-days: 14
