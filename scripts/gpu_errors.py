#!/usr/bin/env python3
"""Records what torch and CuPy print for faults that need a GPU or NVIDIA's builds, as text for `elfcheck why`.

Run it with a Python that has torch, torchvision, torchaudio and CuPy for CUDA 13, on a machine with an sm_90 GPU, gcc
and nvcc. Each file is named after the rule that must explain it. The tests read tests/gpu-answers/errors/.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KERNEL = '__global__ void kernel() {}\nextern "C" void launch() { kernel<<<1, 1>>>(); }\n'
# No older driver runs on a newer kernel module, so this one only gives its version.
OLD_DRIVER = "int cuInit(int flags) { return 0; }\nint cuDriverGetVersion(int *out) { *out = 12020; return 0; }\n"
BUILD = r"""
nvcc -shared -Xcompiler -fPIC -cudart shared -gencode arch=compute_80,code=sm_80 kernel.cu -o sm_80.so
nvcc -cubin -arch sm_80 kernel.cu -o sm_80.cubin
nvcc -shared -Xcompiler -fPIC -cudart shared --no-compress -gencode arch=compute_80,code=compute_80 kernel.cu -o ptx.so
nvcc -ptx kernel.cu -o new.ptx
sed -i -E 's/\.version 9\.[0-9]/.version 9.9/' ptx.so new.ptx
mkdir stub old
ln -s "$STUB" stub/libcuda.so.1
gcc -shared -fPIC old.c -o old/libcuda.so.1
"""
TORCH = "import torch; x = torch.ones(1, device='cuda')"
LAUNCH = TORCH + "; import ctypes; ctypes.CDLL('./{}').launch(); print(x + 1)"
LOAD = "import cupy; cupy.RawModule(path='{}').compile()"
OTHER_CUDA = "import torch; torch.version.cuda = '12.8'; import {}"
# The code, and the folder for LD_LIBRARY_PATH.
CASES = {
    "cuda-arch-missing.torch": (LAUNCH.format("sm_80.so"), ""),
    "cuda-arch-missing.cupy": (LOAD.format("sm_80.cubin"), ""),
    "cuda-driver-too-old.torch-ptx": (LAUNCH.format("ptx.so"), ""),
    "cuda-driver-too-old.cupy-ptx": (LOAD.format("new.ptx"), ""),
    "cuda-driver-too-old.torch": (TORCH, "old"),
    "cuda-driver-too-old.cupy": ("import cupy; cupy.ones(1)", "old"),
    "stub-dependency.torch": (TORCH, "stub"),
    "stub-dependency.cupy": ("import cupy; cupy.ones(1)", "stub"),
    "companion-cuda.torchvision": (OTHER_CUDA.format("torchvision"), ""),
    "companion-cuda.torchaudio": (OTHER_CUDA.format("torchaudio"), ""),
}


def record(name: str, work: Path, output: Path) -> None:
    code, folder = CASES[name]
    variables = {**os.environ, "LD_LIBRARY_PATH": f"{work / folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True, timeout=120, check=False)
    print(name, "exits", done.returncode)
    (output / f"{name}.txt").write_text(done.stderr.replace(sys.prefix, ".venv").replace(str(work), "."))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder to write to")
    destination = parser.parse_args().output
    destination.mkdir(parents=True, exist_ok=True)
    toolkit = Path(shutil.which("nvcc") or sys.exit("nvcc is not on PATH")).resolve().parent.parent
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        scratch = Path(temporary)
        (scratch / "kernel.cu").write_text(KERNEL)
        (scratch / "old.c").write_text(OLD_DRIVER)
        stub = {"STUB": str(toolkit / "lib64/stubs/libcuda.so")}
        subprocess.run(["bash", "-ec", BUILD], cwd=scratch, env={**os.environ, **stub}, check=True)
        list(pool.map(lambda name: record(name, scratch, destination), CASES))
