name: Bundles

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        # A Linux bundle needs a glibc as new as its builder's, so the builder is an old one.
        system: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the libraries that Qt needs
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends libegl1 libgl1 libxkbcommon-x11-0 \
            libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xkb1}
      - name: Build
        run: python packaging/bundle/build.py
      - uses: actions/upload-artifact@v4
        with:
          name: onnxscope-${{ runner.os }}
          path: dist/onnxscope-*
          if-no-files-found: error
      - name: Use it with no Python on the PATH
        run: python packaging/check.py
      - name: Run the Windows tests
        if: runner.os == 'Windows'
        run: python packaging/start.py --test -n 0 tests/windows
