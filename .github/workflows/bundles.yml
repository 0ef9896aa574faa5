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
        include:
          # A Linux bundle needs a glibc as new as its builder's, so it is built on a system older than the runner.
          - system: ubuntu-24.04
            container: python:3.11-bookworm
          - system: windows-latest
          - system: macos-latest
    runs-on: ${{ matrix.system }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        if: runner.os != 'Linux'
        with:
          python-version: "3.11"
      - name: Install the libraries that Qt needs
        if: runner.os == 'Linux'
        shell: bash
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends libdbus-1-3 libegl1 libgl1 libxkbcommon-x11-0 \
            libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render-util0,shape0,xkb1}
      - name: Build
        run: python packaging/bundle/build.py
      - uses: actions/upload-artifact@v7
        with:
          name: onnxscope-${{ runner.os }}
          path: dist/onnxscope-*
          if-no-files-found: error
      - name: Use it with no Python on the PATH
        run: python packaging/check.py
