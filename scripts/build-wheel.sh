#!/usr/bin/env bash
# Builds the release wheel for this machine into the folder given. It needs maturin and ziglang, from pip.
# zig links against glibc 2.17, so that the wheel installs in every manylinux image from manylinux2014 on.
set -euo pipefail

out=$(realpath -m "${1:-dist}")
cd "$(dirname "$0")/.."
maturin build --release --zig --compatibility manylinux2014 --out "$out"
