name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: python3 -m pip download --no-deps -d wheels comfy-aimdo==0.6.2
      - uses: ./ # zizmor: ignore[self-repository] actionlint does not accept the newer syntax
        with:
          paths: wheels/*.whl
          config: examples/comfy-aimdo-0.6.toml
          probe: true
