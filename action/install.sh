#!/usr/bin/env bash
# Builds this checkout, unless the cache restored a build, and puts it on PATH.
set -euo pipefail

root=$RUNNER_TEMP/elfcheck
if [[ ! -f $root/bin/elfcheck ]]; then
  if ! command -v cargo > /dev/null; then
    echo "::error title=elfcheck::Neither elfcheck nor cargo is on PATH. Install one in an earlier step."
    exit 2
  fi
  # From the action's folder, so that the user's rust-toolchain file does not choose the compiler.
  cd "$GITHUB_ACTION_PATH"
  cargo install --locked --path . --root "$root"
fi
echo "$root/bin" >> "$GITHUB_PATH"
