name: Tests on Windows and macOS

on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

env:
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # The other tests expect Linux's signals, libraries or tools. .ci/run runs them all.
      - name: Run the core tests
        run: >-
          python packaging/start.py --test --slow
          tests/base tests/model tests/layout tests/tensors tests/process tests/trial tests/report tests/compare
          tests/cli/test_commands.py tests/cli/test_graph_commands.py tests/cli/test_run_inputs.py
      # One at a time, because they share the user's registry.
      - name: Run the Windows tests
        if: ${{ !cancelled() && runner.os == 'Windows' }}
        run: python packaging/start.py --test --slow -n 0 tests/windows
