#!/usr/bin/env python3
"""Holds `elfcheck doctor` and its advice to real torch, CuPy and JAX jobs on a GPU, while the machine changes.

It needs root, Debian's family, overlayfs, a toolkit in /usr/local/cuda, and an environment with torch, cupy-cuda13x and
JAX's plug-in, without nvcc's wheel. Nothing is changed for good: each change is made in a mount namespace of its own.

A change that stops a job is caught if `doctor` names its cause, and the job runs after the advice. A change that stops
none must give no error. pip and uv run as printed. For apt-get, the named package's own files are put back.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

JOBS = {
    "torch": "import torch; x = torch.eye(8, device='cuda'); assert (x @ x + 1).sum().item() == 72",
    "compile": "import torch; torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device='cuda')).sum().item()",
    "cupy": "import cupy; assert float((cupy.eye(8) + 1).sum()) == 72",
    "jax": "import jax; assert jax.default_backend() == 'gpu'; float(jax.numpy.sin(jax.numpy.eye(8)).sum())",
}
STUB = "/usr/local/cuda/lib64/stubs/libcuda.so"
# By name: the shell commands, and text that names the cause. $SITE is site-packages, and $SCRATCH is empty.
CHANGES = {
    "nothing": (":", ""),
    "stub": (f"cp {STUB} $SCRATCH/libcuda.so.1; export LD_LIBRARY_PATH=$SCRATCH:$LD_LIBRARY_PATH", "stub"),
    "devices hidden": ("export CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES"),
    "no such device": ("export CUDA_VISIBLE_DEVICES=7", "CUDA_VISIBLE_DEVICES"),
    "JAX on the CPU": ("export JAX_PLATFORMS=cpu", "JAX_PLATFORMS"),
    "no C compiler": ("rm -f /usr/bin/gcc /usr/bin/clang; unset CC; export PATH=${PATH%%:*}:/usr/bin", "C compiler"),
    "CC is missing": ("export CC=/opt/none/gcc", "CC"),
    "no Python.h": ("rm /usr/include/python3*/Python.h", "Python.h"),
    "no libc headers": ("rm /usr/include/stdlib.h", "C library"),
    "no ptxas": ("rm $SITE/triton/backends/nvidia/bin/ptxas", "ptxas"),
    "noexec cache": ("mount -t tmpfs -o noexec none $SCRATCH; export TRITON_CACHE_DIR=$SCRATCH", "noexec"),
    "no toolkit": ("mount -t tmpfs none /usr/local/cuda/", "ptxas"),
    "no C++ compiler": ("rm -f /usr/bin/g++ /usr/bin/c++", ""),
    "stale CUDA_HOME": ("export CUDA_HOME=/opt/none", ""),
    "stale TRITON_PTXAS_PATH": ("export TRITON_PTXAS_PATH=/opt/none/ptxas", ""),
    "bare stubs": (f"export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{os.path.dirname(STUB)}", ""),
    "other cudart": ("export LD_PRELOAD=$OTHER_CUDART", ""),
    "noexec Inductor cache": ("mount -t tmpfs -o noexec none $SCRATCH; export TORCHINDUCTOR_CACHE_DIR=$SCRATCH", ""),
    "no assembler": ("rm /usr/bin/as; export PATH=${PATH%%:*}:/usr/bin", "assembler"),
    "preloaded stub": (f"export LD_PRELOAD={STUB}", "stub"),
    "JAX for TPUs": ("export JAX_PLATFORMS=tpu", "JAX_PLATFORMS"),
    "forced JIT": ("export CUDA_FORCE_PTX_JIT=1", "CUDA_FORCE_PTX_JIT"),
    "read-only home": ("mount -t tmpfs -o ro none $SCRATCH; export HOME=$SCRATCH", "cache"),
    "stale UUID": ("export CUDA_VISIBLE_DEVICES=GPU-00000000-0000-0000-0000-000000000000", "CUDA_VISIBLE_DEVICES"),
    "CC with a flag": ("export CC='gcc -O2'", "CC"),
    "a file for a cache": ("touch $HOME/.triton $HOME/.cupy", "cache"),
    "no TMPDIR": ("export TMPDIR=/proc/none", ""),
    "dead toolkit link": ("mount -t tmpfs none /etc/alternatives", "ptxas"),
}


def lay_over(folder: Path, scratch: Path) -> Path:
    """Makes a folder writable for this namespace alone. Gives where the original stays."""
    lower, upper, work = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
    subprocess.run(["mount", "--bind", folder, lower], check=True)
    options = f"lowerdir={lower},upperdir={upper},workdir={work}"
    subprocess.run(["mount", "-t", "overlay", "-o", options, "overlay", folder], check=True)
    return lower


def after(commands: str, variables: dict[str, str]) -> dict[str, str]:
    """Runs shell commands, and gives the variables that they leave."""
    script = f"set -e; {{ {commands}; }} >&2; env -0"
    done = subprocess.run(["bash", "-c", script], env=variables, stdout=subprocess.PIPE, text=True, check=True)
    return dict(line.split("=", 1) for line in done.stdout.split("\0") if line)


def failing(python: Path, jobs: list[str], variables: dict[str, str]) -> dict[str, str]:
    """Each with the end of its output."""

    def run(job: str) -> subprocess.CompletedProcess[str]:
        command = ["timeout", "150", str(python), "-c", JOBS[job]]
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)

    with ThreadPoolExecutor() as pool:
        return {job: done.stderr[-600:] for job, done in zip(jobs, pool.map(run, jobs)) if done.returncode}


def put_back(package: str, originals: dict[Path, Path]) -> None:
    for path in map(Path, subprocess.check_output(["dpkg", "--listfiles", package], text=True).splitlines()):
        for folder, original in originals.items():
            if folder in path.parents and not os.path.lexists(path):
                shutil.copy(original / path.relative_to(folder), path, follow_symlinks=False)


def advice(report: dict[str, Any], findings: list[dict[str, Any]], originals: dict[Path, Path]) -> list[str]:
    """The commands for a shell. Those of apt-get are carried out here."""
    lines = []
    for argv in (command["argv"] for command in report["repair"]):
        if argv[0] != "apt-get":
            lines.append(shlex.join(argv))
        for package in argv[2:] if argv[0] == "apt-get" else []:
            if not package.startswith("-"):
                put_back(package, originals)
    lines += [f"export {name}={shlex.quote(value)}" for name, value in report["repair_variables"].items()]
    return lines + [line for each in findings for line in re.findall(r"`((?:export|unset) [^`]*)`", each["help"])]


def try_change(elfcheck: Path, prefix: Path, name: str, scratch: Path) -> dict[str, Any]:
    subprocess.run(["mount", "-t", "tmpfs", "none", scratch], check=True)
    site = next(prefix.glob("lib/python*/site-packages"))
    originals = {folder: lay_over(folder, scratch) for folder in [Path("/usr/bin"), Path("/usr/include"), site]}
    variables = {**os.environ, "SITE": str(site), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    variables.update({key: tempfile.mkdtemp(dir=scratch) for key in ["SCRATCH", "HOME", "TMPDIR"]})

    def doctor() -> dict[str, Any]:
        command = [str(elfcheck), "doctor", "--isolated", "--format=json", str(prefix)]
        return dict(json.loads(subprocess.run(command, env=variables, capture_output=True, check=False).stdout))

    before = {finding["message"] for finding in doctor()["findings"]}
    commands, cause = CHANGES[name]
    variables = after(commands, variables)
    report, failed = doctor(), failing(prefix / "bin/python", list(JOBS), variables)
    findings = [finding for finding in report["findings"] if finding["message"] not in before]
    errors = report["summary"]["errors"]
    if not failed:
        result = "FALSE ALARM" if errors else "harmless"
    elif not cause or not any(cause in finding["message"] for finding in findings):
        result = "MISSED"
    else:
        variables = after("; ".join(advice(report, findings, originals)) or ":", variables)
        left = failing(prefix / "bin/python", list(failed), variables)
        result = f"NOT CURED: {left}" if left else "cured"
    return {"failed": ", ".join(failed), "errors": errors, "said": [each["message"] for each in findings], "is": result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("elfcheck", type=Path, help="the binary")
    parser.add_argument("environment", type=Path)
    parser.add_argument("other_cudart", type=Path, help="a libcudart of another major than the environment's")
    parser.add_argument("changes", nargs="*", help="all, without any")
    parser.add_argument("--jobs", type=int, default=5)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    paths = [path.resolve() for path in [options.elfcheck, options.environment, options.other_cudart]]
    if options.inside:
        os.environ["OTHER_CUDART"] = str(paths[2])
        print(json.dumps(try_change(paths[0], paths[1], options.changes[0], options.inside)))
        return

    def judge(name: str) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            command = ["unshare", "--mount", sys.executable, __file__, *map(str, paths), name, f"--inside={scratch}"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        broken = {"failed": "", "errors": "", "said": [done.stderr[-300:]], "is": "BROKE"}
        row = broken if done.returncode else json.loads(done.stdout)
        print(f"| {name} | {row['failed']} | {row['errors']} | {'; '.join(row['said'])} | {row['is']} |", flush=True)
        return str(row["is"])

    print("| Change | Jobs that fail | Errors | New findings | Result |")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(judge, options.changes or CHANGES))
    sys.exit(not set(results) <= {"cured", "harmless"})


if __name__ == "__main__":
    main()
