name: GPU

# Only events that need write access. A fork can still propose other triggers, so it is the
# repository's settings that protect the runner: see docs/ci.md.
on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1,4" # GitHub evicts a cache that is unused for a week
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the baseline, whatever the comparison says
        type: boolean

permissions:
  contents: read

concurrency:
  group: gpu

jobs:
  gpu:
    if: vars.GPU_RUNNER == 'true' # or the job would wait for a runner that does not exist
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: The tests that need a GPU
        run: python3 bootstrap.py gpu
      - name: Verify and benchmark
        run: python3 bootstrap.py run cuda --budget standard --out runs/new
      - name: Fetch the baseline (if there is none, start this by hand on main with `accept`)
        if: ${{ !cancelled() }}
        uses: actions/cache/restore@v4
        with:
          path: runs/baseline
          key: gpu-baseline-
          restore-keys: gpu-baseline-
          fail-on-cache-miss: ${{ !inputs.accept }}
      - name: Compare with the baseline
        if: ${{ !cancelled() }}
        continue-on-error: ${{ inputs.accept == true }}
        run: python3 bootstrap.py compare runs/baseline runs/new --max-inconclusive 50
      - name: Put the changes in the report
        if: ${{ !cancelled() && hashFiles('runs/baseline/verify.json') != '' }}
        continue-on-error: ${{ inputs.accept == true }}
        run: python3 bootstrap.py report runs/baseline runs/new --out runs/new
      - if: failure()
        run: echo "**The job failed. If the report below passed, the log has the reason.**" >> "$GITHUB_STEP_SUMMARY"
      - name: Summary
        if: ${{ !cancelled() && hashFiles('runs/new/report.md') != '' }}
        run: cat runs/new/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpu-run
          path: runs/new
      - name: Make this run the baseline
        if: github.ref == 'refs/heads/main'
        run: rm -rf runs/baseline && cp -r runs/new runs/baseline
      - uses: actions/cache/save@v4
        if: github.ref == 'refs/heads/main'
        with:
          path: runs/baseline
          key: gpu-baseline-${{ github.run_id }}-${{ github.run_attempt }}
