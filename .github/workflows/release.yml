name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        include:
          - machine: x86_64
            runner: ubuntu-24.04
          - machine: aarch64
            runner: ubuntu-24.04-arm
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install the build tools
        run: |
          python3 -m venv "$RUNNER_TEMP/env"
          "$RUNNER_TEMP/env/bin/pip" install --constraint tests/tools.txt maturin ziglang
          echo "$RUNNER_TEMP/env/bin" >> "$GITHUB_PATH"
      - run: scripts/build-wheel.sh dist
      - name: Check the wheel with itself, and run its probe
        run: |
          pip install dist/*.whl
          elfcheck --cudart none --fail-on warning dist
          pip download --no-deps --only-binary=:all: -d wheels comfy-aimdo==0.6.2
          elfcheck --probe --config examples/comfy-aimdo-0.6.toml wheels
      - run: maturin sdist --out dist
        if: matrix.machine == 'x86_64'
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: dist-${{ matrix.machine }}
          path: dist
          if-no-files-found: error
