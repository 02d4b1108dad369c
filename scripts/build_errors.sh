#!/usr/bin/env bash
# Records what builds for the CPU, and packages that lack a compiler, print. That needs no GPU.
# Each file is named after the rule that `elfcheck why` must explain it with. The tests read them.
set -euo pipefail
cd "$(dirname "$0")/.."
output=$PWD/tests/gpu-answers/errors
cpu_torch=$(scripts/fetch.py cpu-torch)
tools=$(scripts/fetch.py tools)/bin
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
"$tools/uv" venv --quiet --python "$tools/python3" .venv
"$tools/uv" pip install --quiet --python .venv triton==3.6.0 setuptools jax==0.11.2

# record NAME COMMAND...
record() {
  { HOME=$work "${@:2}" 2>&1 || true; } | sed "s|$work|.|g; s|$cpu_torch|env|g; s|/tmp/tmp[a-z0-9_]*|tmp|g" | tail -n 6 > "$output/$1.txt"
}
build='import triton.runtime.build as b; b.compile_module_from_src("#include <Python.h>", "launcher")'
record gpu-unused.torch "$cpu_torch/bin/python" -c 'import torch; torch.ones(1).cuda()'
# JAX says this only where it sees NVIDIA's device files.
record gpu-unused.jax .venv/bin/python -c 'import jax; jax._src.hardware_utils.has_visible_nvidia_gpu = lambda: True; jax.devices()'
record run-time-compiler.no-cc env PATH=/none .venv/bin/python -c "$build"
echo '#include <Python.h>' > launcher.c
record run-time-compiler.no-headers gcc -c launcher.c
rm .venv/lib/*/site-packages/triton/backends/nvidia/bin/ptxas
record run-time-compiler.no-ptxas .venv/bin/python -c 'import triton; triton.knobs.nvidia.ptxas'
