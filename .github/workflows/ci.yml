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
      - uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          path: |
            ~/.cargo/registry
            target
          key: check-cargo-${{ hashFiles('Cargo.lock') }}
          restore-keys: check-cargo-
      # Each group has a stamp, so scripts/fetch.py replaces only those that have changed.
      - uses: actions/cache@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
        with:
          path: .cache
          key: check-downloads-${{ hashFiles('scripts/fetch.py', 'tests/*.tsv', 'tests/tools.txt') }}
          restore-keys: check-downloads-
      # Tests enter images with `unshare --map-root-user`, which Ubuntu 24.04 forbids by default.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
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
