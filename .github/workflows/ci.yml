name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  cpu:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # PyTorch's own index has the CPU build, a small part of the size of PyPI's.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Lint, types, tests and mutants
        run: .ci/run
      - name: The main job
        run: python3 bootstrap.py run --out runs/cpu
      - name: Summary
        if: ${{ !cancelled() && hashFiles('runs/cpu/report.md') != '' }}
        run: cat runs/cpu/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cpu-run
          path: runs/cpu

  install:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", session: wheel-3.11}
          - {python: "3.13", session: wheel-3.13}
          - {python: "3.13", session: tests}
          - {python: "3.12", session: git}
          - {python: "3.11", session: lowest}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # pip cannot clone from a shallow clone
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python3 bootstrap.py ${{ matrix.session }}

  gpu:
    # Set the variable GPU_RUNNER once there is such a runner. A fork's code never reaches it.
    if: >-
      vars.GPU_RUNNER == 'true' && (github.event_name != 'pull_request'
      || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: The tests that need a GPU
        run: python3 bootstrap.py gpu
      - name: Verify and benchmark
        run: python3 bootstrap.py run cuda --budget standard --out runs/new
      - name: Fetch the baseline, the last run on main that passed
        if: ${{ !cancelled() }}
        uses: actions/cache/restore@v4
        with:
          path: runs/baseline
          key: gpu-baseline-
          restore-keys: gpu-baseline-
      - name: Compare with the baseline
        if: ${{ !cancelled() && hashFiles('runs/baseline/verify.json') != '' }}
        # Starting the workflow by hand on main accepts a change as the new baseline.
        continue-on-error: ${{ github.event_name == 'workflow_dispatch' }}
        run: |
          python3 bootstrap.py report runs/baseline runs/new --out runs/new
          python3 bootstrap.py compare runs/baseline runs/new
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
