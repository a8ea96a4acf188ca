# Each system builds its own wheel, installs it outside the checkout, and converts, runs and verifies a model with it.
# It then does the same with `pip install .`, which uses the system's own compiler, except on Windows.
name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x86_64, runner: ubuntu-24.04 }
          - { system: linux-aarch64, runner: ubuntu-24.04-arm }
          - { system: windows-x86_64, runner: windows-2025 }
          - { system: macos-x86_64, runner: macos-15-intel }
          - { system: macos-arm64, runner: macos-15 }
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Build the wheel
        run: |
          python -m pip install -r tools/requirements.txt
          python tools/wheels.py dist ${{ matrix.system }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist

      - name: Test the wheel
        working-directory: ${{ runner.temp }}
        run: |
          python -m pip install --find-links "$GITHUB_WORKSPACE/dist" --no-index --no-deps nnferry
          python -m pip install numpy onnx onnxruntime
          python "$GITHUB_WORKSPACE/tests/systems/installed.py" from-wheel nnferry
      - uses: actions/upload-artifact@v4
        with:
          name: converted-${{ matrix.system }}
          path: ${{ runner.temp }}/from-wheel/by command

      - name: Test an install from source
        working-directory: ${{ runner.temp }}
        run: |
          python -m pip install --force-reinstall --no-deps "$GITHUB_WORKSPACE"
          python "$GITHUB_WORKSPACE/tests/systems/installed.py" from-source nnferry
          diff -r from-wheel from-source

  same-bytes:
    needs: wheel
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: converted-*
      - run: for folder in converted-*; do diff -r converted-linux-x86_64 "$folder"; done
