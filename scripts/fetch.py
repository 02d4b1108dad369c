#!/usr/bin/env python3
"""Fetches real test material into .cache/, once, and prints the folder that holds it."""

from __future__ import annotations

import argparse
import csv
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Callable

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("ELFCHECK_CACHE") or ROOT / ".cache")
CORPUS = ROOT / "tests/corpus.tsv"
REPORTS = ROOT / "tests/report-wheels.tsv"
LARGE = ROOT / "tests/large-wheels.tsv"
MATRIX = ROOT / "tests/matrix-wheels.tsv"
MAKE_IMAGES = ROOT / "scripts/make-images.sh"
TOOLS = ROOT / "tests/tools.txt"
# NVIDIA's link stubs, and a real driver to tell them from.
NVIDIA = ["cuda-driver-dev_linux-64=13.2", "cuda-nvml-dev=13.2", "libcurand-dev=10.4", "cuda-compat-impl=595"]
OLDEST_RUST = re.findall(r'rust-version = "(.*)"', (ROOT / "Cargo.toml").read_text())[0]
# Many builders still have these.
OLD_PATCHELFS = ["0.14.3", "0.17.2"]
LINKERS = ["lld=22.1", "mold=2"]
LLVM = ["clang-tools=22.1", "clang-22", "lld=22.1"]
NEWEST_NVCC = [f"nvidia-{part}==13.5.*" for part in ("cuda-nvcc", "cuda-crt", "nvvm", "cuda-runtime")]
# Each release with the end of its build's name. A `t` marks a free-threaded one.
CPYTHONS = {f"3.{minor}": "cpython" if minor < 13 else f"cp3{minor}" for minor in range(8, 16)}
CPYTHONS.update({"3.13t": "cp313t", "3.14t": "cp314t"})
CPU_TORCH = ["python=3.12", "pytorch=2.10.*=cpu_generic*"]
BACK_ENDS = ["python=3.12", "python-build", "setuptools", "scikit-build-core", "meson-python", "maturin", "cffi"]
BACK_ENDS += ["cmake", "ninja", "patchelf"]
CUDA_TORCH = ["torch==2.11.0", "numpy", "setuptools", "build", "ninja"]
LOCK_TOOLS = ["python=3.12", "poetry=2", "pixi"]
LATER_SUITES = {"debian": "trixie", "ubuntu": "resolute"}
GCC_RUNTIME = ["libstdcxx=16", "libgcc=16", "libzlib=1.3"]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def conda(folder: Path, *arguments: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if shutil.which("micromamba"):
        run("micromamba", "create", "-qy", "--prefix", folder, "--override-channels", "-c", "conda-forge", *arguments)
    else:
        run(fetch("rattler") / "bin/python3", ROOT / "scripts/conda_install.py", folder, *arguments)


def rattler(folder: Path) -> None:
    run(sys.executable, "-m", "venv", "--clear", folder)
    run(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "py-rattler")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def wheels(listing: Path, folder: Path) -> None:
    with listing.open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    pip = [str(fetch("tools") / "bin/pip"), "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    for row in rows:
        wheel = folder / row["file"]
        if not wheel.exists():
            abi, tags = wheel.stem.split("-")[-2:]
            version = f"3.{abi[3:]}" if abi.startswith("cp3") else "3.12"
            platforms = [f"--platform={tag}" for tag in tags.split(".")]
            run(*pip, f"--python-version={version}", *platforms, "--dest", folder, row["requirement"])
        if sha256(wheel) != row["sha256"]:
            wheel.unlink()
            sys.exit(f"{wheel.name} does not have the checksum in {listing.name}")


def runtimes(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for wheel in fetch("corpus").glob("nvidia_cuda_runtime*"):
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if "/libcudart.so." in name:
                    (folder / Path(name).name).write_bytes(archive.read(name))


def python(folder: Path) -> None:
    """Python 3.12 with nothing installed, which the corpus's extension modules are built for."""
    candidates = [shutil.which("python3.12"), *Path.home().glob(".pyenv/versions/3.12*/bin/python3")]
    for candidate in filter(None, candidates):
        if (
            subprocess.run([candidate, "-m", "venv", "--clear", folder], capture_output=True, check=False).returncode
            == 0
        ):
            return
    conda(folder, "python=3.12")


def tools(folder: Path) -> None:
    run(fetch("python") / "bin/python3", "-m", "venv", "--clear", folder)
    run(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", TOOLS)
    (folder / "cuda").symlink_to(folder / "lib/python3.12/site-packages/nvidia/cu13")


def oldest_rust(folder: Path) -> None:
    """Without conda's C compiler, so that the machine's own links."""
    conda(folder, "--no-deps", f"rust={OLDEST_RUST}", f"rust-std-x86_64-unknown-linux-gnu={OLDEST_RUST}")


def old_patchelfs(folder: Path) -> None:
    """Each as `patchelf-VERSION`. Their wheels keep the program in different places."""
    shutil.rmtree(folder, ignore_errors=True)
    for version in OLD_PATCHELFS:
        run(fetch("tools") / "bin/pip", "install", "--quiet", "--target", folder / version, f"patchelf=={version}.*")
        programs = (folder / version).rglob("bin/patchelf")
        program = next(path for path in programs if path.read_bytes().startswith(b"\x7fELF"))
        (folder / f"patchelf-{version}").symlink_to(program)


def newest_nvcc(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    run(fetch("tools") / "bin/pip", "install", "--quiet", "--no-deps", "--target", folder, *NEWEST_NVCC)


def cuda_torch(folder: Path) -> None:
    """PyTorch as users install it, with NVIDIA's wheels: 5 GB."""
    run(fetch("python") / "bin/python3", "-m", "venv", "--clear", folder)
    run(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "--no-cache-dir", *CUDA_TORCH)


def from_later_suite(package: str, folder: Path) -> None:
    """Unpacks a package from a later release of the machine's own distribution."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "lists/partial").mkdir(parents=True)
    name = "ubuntu" if "ID=ubuntu" in Path("/etc/os-release").read_text() else "debian"
    mirrors = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)"], text=True
    )
    key = f"/usr/share/keyrings/{name}-archive-keyring.gpg"
    places = {"State::Lists": folder / "lists", "Cache": folder, "Etc::SourceList": folder / "sources.list"}
    places.update(dict.fromkeys(["Etc::SourceParts", "State::Status"], Path(os.devnull)))
    apt = ["apt-get", "-qq", *(f"-oDir::{setting}={path}" for setting, path in places.items())]
    # A vendor's source may come first. Only a mirror of the distribution has the suite, under that key.
    for mirror in dict.fromkeys(mirrors.split()):
        (folder / "sources.list").write_text(f"deb [signed-by={key}] {mirror} {LATER_SUITES[name]} main\n")
        if subprocess.run([*apt, "update", "--error-on=any"], stdout=sys.stderr, check=False).returncode == 0:
            break
    else:
        sys.exit(f"none of apt's sources is a mirror of {name} {LATER_SUITES[name]}")
    subprocess.run([*apt, "download", package], cwd=folder, check=True, stdout=sys.stderr)
    run("dpkg", "--extract", next(folder.glob(f"{package}_*.deb")), folder)


def sysroots(glibc: str) -> tuple[Callable[[Path], None], str]:
    packages = [f"sysroot_linux-{machine}={glibc}" for machine in ("64", "aarch64")]
    return lambda folder: conda(folder, "--no-deps", *packages), glibc


def cpython(release: str) -> tuple[Callable[[Path], None], str]:
    """Without the libraries that its optional modules need."""
    package = f"python={release.rstrip('t')}.*=*{CPYTHONS[release]}"
    return lambda folder: conda(folder, "--no-deps", package), package


# Each group's recipe, and what makes an earlier fetch stale.
GROUPS: dict[str, tuple[Callable[[Path], None], str]] = {
    "corpus": (lambda folder: wheels(CORPUS, folder), CORPUS.read_text()),
    "reports": (lambda folder: wheels(REPORTS, folder), REPORTS.read_text()),
    "large": (lambda folder: wheels(LARGE, folder), LARGE.read_text()),
    "matrix": (lambda folder: wheels(MATRIX, folder), MATRIX.read_text()),
    "runtimes": (runtimes, CORPUS.read_text()),
    "python": (python, "3.12"),
    "tools": (tools, TOOLS.read_text()),
    "nvidia": (lambda folder: conda(folder, "--no-deps", *NVIDIA), " ".join(NVIDIA)),
    "glibc-old": sysroots("2.28"),
    "glibc-new": sysroots("2.39"),
    # conda-forge has none from 2.41 on.
    "glibc-newest": (lambda folder: from_later_suite("libc6", folder), " ".join(LATER_SUITES.values())),
    "qemu": (lambda folder: from_later_suite("qemu-user", folder), " ".join(LATER_SUITES.values())),
    "gcc-runtime": (lambda folder: conda(folder, "--no-deps", *GCC_RUNTIME), " ".join(GCC_RUNTIME)),
    "bundler": (lambda folder: conda(folder, *LLVM), " ".join(LLVM)),
    "linkers": (lambda folder: conda(folder, *LINKERS), " ".join(LINKERS)),
    "old-patchelfs": (old_patchelfs, " ".join(OLD_PATCHELFS)),
    "newest-nvcc": (newest_nvcc, " ".join(NEWEST_NVCC)),
    **{f"cpython-{release}": cpython(release) for release in CPYTHONS},
    "cpu-torch": (lambda folder: conda(folder, *CPU_TORCH), " ".join(CPU_TORCH)),
    "cuda-torch": (cuda_torch, " ".join(CUDA_TORCH)),
    "conda-back-ends": (lambda folder: conda(folder, *BACK_ENDS), " ".join(BACK_ENDS)),
    "image-tools": (lambda folder: conda(folder, "crane=0.21", "skopeo=1"), "0.21 1"),
    "images": (lambda folder: run(MAKE_IMAGES, folder), MAKE_IMAGES.read_text()),
    "llvm-openmp": (lambda folder: conda(folder, "--no-deps", "llvm-openmp=22.1"), "22.1"),
    "oldest-rust": (oldest_rust, OLDEST_RUST),
    "micromamba": (lambda folder: conda(folder, "micromamba=2"), "2"),
    "lock-tools": (lambda folder: conda(folder, *LOCK_TOOLS), " ".join(LOCK_TOOLS)),
    "rattler": (rattler, "any"),
    "actionlint": (lambda folder: conda(folder, "actionlint=1.7"), "1.7"),
}


def fetch(group: str) -> Path:
    recipe, version = GROUPS[group]
    folder, stamp = CACHE / group, CACHE / f"{group}.stamp"
    CACHE.mkdir(parents=True, exist_ok=True)
    # Tests run in parallel, and each asks for what it needs.
    with stamp.open("a+") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        if stamp.read_text() != version or not folder.exists():
            stamp.write_text("")
            recipe(folder)
            stamp.write_text(version)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    for name in parser.parse_args().groups:
        print(fetch(name))
