#!/usr/bin/env bash
# Installs elfcheck in each way that a user might, outside the checkout, and makes each copy work.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
corpus=$("$root/scripts/fetch.py" corpus)
python=$("$root/scripts/fetch.py" python)/bin/python3
PATH=$("$root/scripts/fetch.py" tools)/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Shared, so that the dependencies compile once.
export CARGO_TARGET_DIR=$root/target
cd "$work"
cp "$root/examples/comfy-aimdo-0.2.toml" recipe.toml

finds() {
  local rule=$1 status=0
  "${@:2}" > report.txt || status=$?
  if [[ $status != 1 ]] || ! grep -qF "[$rule]" report.txt; then
    cat report.txt
    echo "expected $rule and exit code 1 from: ${*:2}" >&2
    exit 1
  fi
}

works() {
  local elfcheck=$work/$1/bin/elfcheck
  finds absolute-search-path "$elfcheck" "$corpus"/comfy_kitchen-0.2.7-*.whl
  finds probe-hook-bypassed "$elfcheck" --probe --config recipe.toml "$corpus"/comfy_aimdo-0.2.12-*.whl
  "$elfcheck" --probe --python "$python" --ignore absolute-search-path,cwd-search-path "$corpus"/comfy_kitchen-0.2.7-*.whl > report.txt
  echo "ok: $1"
  # Otherwise cargo could hand this build to the next install as its own.
  (cd "$root" && cargo clean --quiet --release --package elfcheck)
}

pip_install() {
  "$python" -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "$2"
  works "$1"
}

"$root/scripts/build-wheel.sh" dist
pip_install wheel dist/elfcheck-*manylinux2014*.whl
wheel/bin/elfcheck --cudart none --fail-on warning dist

(cd "$root" && maturin sdist --out "$work/dist")
pip_install sdist dist/elfcheck-*.tar.gz

# A repository of the tracked files as they stand, since the checkout may be shallow or have changes.
git init --quiet repository
(cd "$root" && git ls-files -z | xargs -0 cp --parents -t "$work/repository")
git -C repository add .
git -C repository -c user.name=test -c user.email=test@invalid commit --quiet --message snapshot
pip_install pip-git "git+file://$work/repository"

cargo install --quiet --locked --git "file://$work/repository" --root cargo-git
works cargo-git

(cd "$root" && cargo package --quiet --no-verify --allow-dirty)
tar -xzf "$CARGO_TARGET_DIR"/package/elfcheck-*.crate
mv elfcheck-* crate-source
# The Action's own installer builds this one.
GITHUB_ACTION_PATH=$work/crate-source RUNNER_TEMP=$work/crate GITHUB_PATH=$work/path bash "$root/action/install.sh"
rm -r crate-source
works crate/elfcheck
