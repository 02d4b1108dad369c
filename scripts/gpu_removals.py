#!/usr/bin/env python3
"""Holds `elfcheck doctor` to real torch, CuPy and JAX jobs on a GPU, while NVIDIA's libraries are taken out.

The environment needs torch, cupy-cuda13x and jax[cuda13]. It is not changed: each removal is made in a copy. The
removals are repeated in a copy that has only CuPy, JAX and NVIDIA's packages, where nothing declares the libraries.
Hide the toolkit's library folder first, or the jobs find their libraries there:

    unshare -m sh -c 'mount -t tmpfs none /usr/local/cuda/lib64 && scripts/gpu_removals.py elfcheck .venv'

A removal is caught if `doctor` exits 1, has an error on each package whose job fails, and repairs just what was
removed. The script exits 1 if a whole environment has an error, or if more than one removal is missed in either.
"""

from __future__ import annotations

import argparse
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from removals import Copy, Removal, packages

PACKAGES = "cublas cufft cusparse nvjitlink cuda_runtime cuda_cupti curand cusparselt_cu13 cufile nvshmem_cu13"
PACKAGES += " cuda_nvrtc cusolver cudnn_cu13"
FILES = "libnvrtc-builtins libcudnn_engines_runtime_compiled libcudnn_engines_precompiled libcudnn_heuristic"
FILES += " libtorch_cuda_linalg"
JOBS = {
    "torch": {
        "import": "import torch; x = torch.eye(64, device='cuda')",
        "matmul": "(x @ x).sum().item()",
        "solve": "torch.linalg.solve(x, x).sum().item()",
        "compiled kernels": "torch.special.zeta(x + 2, x + 1).sum().item()",
        "conv": "torch.nn.functional.conv2d(x.view(1, 4, 32, 32), x[:4, :36].reshape(4, 4, 3, 3)).sum().item()",
    },
    "cupy": {
        "import": "import cupy, numpy; x = cupy.asarray(numpy.eye(64, dtype='f'))",
        "kernels": "(x + 1).get()",
        "matmul": "(x @ x).get()",
        "fft": "cupy.fft.fft(x).get()",
        "random": "cupy.random.rand(8).get()",
        "solve": "cupy.linalg.solve(x, x).get()",
    },
    "jax": {
        "GPU": "import jax; assert jax.default_backend() == 'gpu'; x = jax.numpy.eye(64)",
        "solve": "jax.numpy.linalg.solve(x, x).block_until_ready()",
        "conv": "jax.lax.conv(x.reshape(1, 4, 32, 32), x[:4, :36].reshape(4, 4, 3, 3), (1, 1), 'SAME').sum().item()",
    },
}
# Prints each job's name once it is done. The others need the first.
RUN = """import json, sys
for number, (name, code) in enumerate(json.loads(sys.argv[1]).items()):
    try:
        exec(code)
        print('done:', name, flush=True)
    except Exception:
        if number == 0:
            break"""


def project(name: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", name)[0]).lower()


def project_of(package: Removal) -> str:
    return project(package.name.split("-")[0])


def failed_jobs(prefix: Path, module: str) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(["CUPY_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "CUDA_CACHE_PATH"], cache)
        variables = {**os.environ, **caches, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        command = [f"{prefix}/bin/python", "-c", RUN, json.dumps(JOBS[module])]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, check=False)
    failed = [name for name in JOBS[module] if f"done: {name}" not in done.stdout.splitlines()]
    return failed[:1] if len(failed) == len(JOBS[module]) else failed


def installs(argv: list[str], prefix: Path) -> list[str]:
    """The operands of an install command, without those that hold a package at its installed version."""
    sites = [str(site) for site in prefix.glob("lib/python*/site-packages")]
    held = set() if "--no-deps" in argv else {project(each.name) for each in metadata.distributions(path=sites)}
    return [word for word in argv[argv.index("install") + 1 :] if project(word) not in held]


def doctor(elfcheck: Path, prefix: Path) -> tuple[int, set[str], set[str]]:
    """The exit code, the modules that have errors, and the projects that the repair installs."""
    done = subprocess.run([elfcheck, "doctor", "--isolated", "--format=json", prefix], capture_output=True, check=False)
    report = json.loads(done.stdout)
    words = [word for each in report["repair"] for word in installs(each["argv"], prefix)]
    errors = {module for each in report["findings"] if each["level"] == "error" for module in each.get("imports", [])}
    return done.returncode, errors, {project(word) for word in words if word[0].isalpha()}


def removals(prefix: Path) -> list[tuple[Removal, str]]:
    """Each with the project that it damages."""
    installed = packages(prefix)
    wanted = [project(f"nvidia-{name}") for name in PACKAGES.split()]
    found = [(each, project_of(each)) for each in installed if project_of(each) in wanted]
    for stem in FILES.split():
        for each in installed:
            if paths := {path for path in each.paths if f"/{stem}.so" in path}:
                found.append((Removal("library", stem, paths), project_of(each)))
    return found


def leave_only(copy: Copy, wanted: set[str]) -> None:
    """Takes out all but NVIDIA's packages, the wanted ones, and what those require."""
    sites = [str(site) for site in copy.prefix.glob("lib/python*/site-packages")]
    requires = {project(each.name): each.requires or [] for each in metadata.distributions(path=sites)}
    pending, kept = [*wanted, *(name for name in requires if name.startswith("nvidia-"))], set()
    while pending:
        if (name := pending.pop()) not in kept:
            kept.add(name)
            pending += [project(line) for line in requires.get(name, []) if "extra" not in line]
    for each in packages(copy.prefix):
        if project_of(each) not in kept:
            copy.take_out(each)


def hold(elfcheck: Path, first: Copy, modules: list[str], jobs: int) -> bool:
    print(f"\n| Removed | {' | '.join(modules)} | Exit | Errors on | Repair | Result |", flush=True)
    copies: queue.Queue[Copy] = queue.Queue()

    def judge(case: tuple[Removal, str]) -> str:
        (removal, damaged), copy = case, copies.get()
        paths = copy.take_out(removal)
        failed = {module: failed_jobs(copy.prefix, module) for module in modules}
        code, errors, repair = doctor(elfcheck, copy.prefix)
        copy.put_back(paths)
        copies.put(copy)
        affected = {module for module in modules if failed[module]}
        result = "caught" if code == 1 and affected <= errors and repair == {damaged} else "MISSED"
        if not affected:
            result = "no job fails"
        cells = [*(", ".join(failed[module]) for module in modules), code, ", ".join(sorted(errors & {*modules}))]
        print("|", " | ".join(map(str, [removal.name, *cells, ", ".join(sorted(repair)), result])), "|", flush=True)
        return f"{result}, exit {code}"

    # The jobs also write the bytecode that the other copies then share.
    copies.put(first)
    is_whole = judge((Removal("package", "nothing", set()), "")) == "no job fails, exit 0"
    with ThreadPoolExecutor(jobs) as pool:
        folders = [first.prefix.parent.with_suffix(f".{number}") for number in range(1, jobs)]
        for copy in pool.map(lambda folder: Copy(first.prefix, folder), folders):
            copies.put(copy)
        results = [result.split(",")[0] for result in pool.map(judge, removals(first.prefix))]
    print(f"{results.count('caught')} of {len(results) - results.count('no job fails')} caught")
    return is_whole and results.count("MISSED") <= 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("elfcheck", type=Path, help="the binary")
    parser.add_argument("environment", type=Path)
    parser.add_argument("--jobs", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        binary, scratch = options.elfcheck.resolve(), Path(temporary).resolve()
        whole = Copy(options.environment.resolve(), scratch / "whole")
        holds = hold(binary, whole, list(JOBS), options.jobs)
        small = Copy(whole.prefix, scratch / "small")
        leave_only(small, {"cupy-cuda13x", "jax", "jax-cuda13-plugin"})
        sys.exit(not (hold(binary, small, ["cupy", "jax"], options.jobs) and holds))
