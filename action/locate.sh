#!/usr/bin/env bash
# Unless elfcheck is on PATH, names the cache entry for a build of this checkout.
set -euo pipefail

command -v elfcheck > /dev/null && exit 0
cd "$GITHUB_ACTION_PATH"
# A build runs only on its own machine type, and on the glibc that built it or a later one.
digest=$({
  find Cargo.toml Cargo.lock build.rs src rules data probe -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
  uname -m
  getconf GNU_LIBC_VERSION || true
} | sha256sum)
echo "cache-key=elfcheck-${digest:0:32}" >> "$GITHUB_OUTPUT"
