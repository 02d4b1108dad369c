# shellcheck shell=bash
# Sourced by both CI scripts: installs what a fresh Debian or Ubuntu machine with Rust lacks.
# Each crate is built once, so an incremental cache would only take time to write.
export CI=true CARGO_INCREMENTAL=0

if ! hash c++ ld.gold readelf git curl unzip 2> /dev/null || [[ ! -e /lib/ld-musl-x86_64.so.1 ]] || ! python3 -c 'import ensurepip'; then
  as_root=()
  [[ $(id -u) == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y binutils-gold build-essential curl git musl python3-venv unzip
fi
cargo fetch --locked
