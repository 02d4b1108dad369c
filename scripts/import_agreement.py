#!/usr/bin/env python3
"""Holds the verdicts of `elfcheck doctor` to real imports, in a working venv or conda environment.

In copies of the environment, it takes out each package with native code and each library that an import maps, one
at a time. It exits 1 unless the whole environment has no error, 95% of the imports that fail are predicted, and no
import that works is called failing. The copies are made of links, so the environment itself is not changed.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import queue
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

# Prints the files that an import has used.
IMPORT = """import os, sys
del sys.path[0]
__import__(sys.argv[1])
files = {str(vars(each).get('__file__')) for each in list(sys.modules.values()) if hasattr(each, '__dict__')}
files.update(line.split(None, 5)[-1].strip() for line in open('/proc/self/maps'))
print('', *files, sep='\\n', flush=True)
os._exit(0)"""
GOAL = 0.95


@dataclass
class Removal:
    kind: str
    name: str
    # From the prefix.
    paths: set[str]
    failing: set[str] = field(default_factory=set)
    predicted: set[str] = field(default_factory=set)
    exit_code: int = 0


def doctor(elfcheck: Path, prefix: Path) -> tuple[int, dict[str, str]]:
    done = subprocess.run([elfcheck, "doctor", "--isolated", "--format=json", prefix], capture_output=True, check=False)
    return done.returncode, {each["module"]: each["verdict"] for each in json.loads(done.stdout)["imports"]}


def used_files(prefix: Path, module: str, *flags: str) -> set[str] | None:
    """None where the import fails."""
    command = [f"{prefix}/bin/python", *flags, "-c", IMPORT, module]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600, check=False)
    inside = (os.path.normpath(line) for line in done.stdout.splitlines() if line.startswith(f"{prefix}/"))
    return None if done.returncode else {os.path.relpath(path, prefix) for path in inside}


def is_library(path: str) -> bool:
    return path.endswith(".so") or ".so." in path


def packages(prefix: Path) -> list[Removal]:
    found = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        files = json.loads(record.read_text())["files"]
        found.append(Removal("package", record.stem, {*files, os.path.relpath(record, prefix)}))
    condas = {path for package in found for path in package.paths}
    for record in sorted({path.resolve() for path in prefix.glob("lib/python*/site-packages/*.dist-info")}):
        if os.path.relpath(record / "RECORD", prefix) not in condas and (record / "RECORD").exists():
            rows = csv.reader((record / "RECORD").read_text().splitlines())
            found.append(
                Removal("package", record.stem, {os.path.relpath(record.parent / row[0], prefix) for row in rows})
            )
    return found


class Copy:
    """Hard links where the file system allows them, or else a real copy."""

    def __init__(self, original: Path, folder: Path) -> None:
        self.prefix, self.aside = folder / "env", folder / "aside"
        folder.mkdir()
        if subprocess.run(["cp", "-al", original, self.prefix], capture_output=True, check=False).returncode:
            subprocess.run(["rm", "-rf", self.prefix], check=True)
            subprocess.run(["cp", "-a", original, self.prefix], check=True)

    def take_out(self, removal: Removal) -> list[str]:
        """An uninstaller removes a file's bytecode too, and the folders that become empty."""
        paths = [path for path in removal.paths if not path.startswith("..") and os.path.lexists(self.prefix / path)]
        caches = {os.path.join(os.path.dirname(path), "__pycache__") for path in paths if path.endswith(".py")}
        paths = [path for path in paths if "__pycache__" not in path]
        paths += [cache for cache in caches if (self.prefix / cache).exists() and "site-packages/__" not in cache]
        for path in paths:
            os.renames(self.prefix / path, self.aside / path)
        return paths

    def put_back(self, paths: list[str]) -> None:
        for path in paths:
            os.renames(self.aside / path, self.prefix / path)


def report(removals: list[Removal]) -> bool:
    for each in removals:
        for what, modules in (
            ("missed", each.failing - each.predicted),
            ("FALSE ALARM", each.predicted - each.failing),
        ):
            if modules:
                print(f"{what}: without {each.name} (exit {each.exit_code}):", *sorted(modules))
    print(
        "| Taken out | Removals | Imports that fail | Predicted | False alarms | Removals that break an import and exit 0 |"
    )
    for kind in ("package", "library"):
        own = [each for each in removals if each.kind == kind]
        figures = (
            len(own),
            sum(len(each.failing) for each in own),
            sum(len(each.failing & each.predicted) for each in own),
            sum(len(each.predicted - each.failing) for each in own),
            sum(bool(each.failing) and each.exit_code == 0 for each in own),
        )
        print("|", " | ".join(map(str, (kind, *figures))), "|")
    share = sum(len(each.failing & each.predicted) for each in removals) / sum(len(each.failing) for each in removals)
    print(f"{share:.1%} predicted")
    return share >= GOAL and all(each.predicted <= each.failing for each in removals)


def main(elfcheck: Path, original: Path, jobs: int, scratch: Path, kept: Path | None) -> bool:
    with ThreadPoolExecutor(jobs) as pool:
        first = Copy(original, scratch / "0")
        code, verdicts = doctor(elfcheck, first.prefix)
        # These imports also write the bytecode that makes the later ones fast.
        used = dict(zip(verdicts, pool.map(lambda module: used_files(first.prefix, module), verdicts)))
        copies: queue.Queue[Copy] = queue.Queue()
        for copy in [first, *pool.map(lambda number: Copy(first.prefix, scratch / str(number)), range(1, jobs))]:
            copies.put(copy)
        working = {module: files for module, files in used.items() if files is not None}
        print(
            f"doctor exits {code} on {len(verdicts)} imports. Failing already:", *sorted(used.keys() - working.keys())
        )
        # Python itself stays whole.
        needed = used_files(first.prefix, "os") or set()
        libraries = sorted({path for files in working.values() for path in files if is_library(path)})
        removals = [each for each in packages(first.prefix) if any(map(is_library, each.paths))]
        removals += [Removal("library", path, {path}) for path in libraries]
        removals = [each for each in removals if not each.paths & needed and "/lib-dynload/" not in each.name]
        print(len(removals), "removals", flush=True)
        known: dict[str, bool] = json.loads(kept.read_text()) if kept and kept.exists() else {}

        def judge(removal: Removal) -> None:
            copy = copies.get()
            paths = copy.take_out(removal)
            removal.exit_code, after = doctor(elfcheck, copy.prefix)
            # A package that is no longer installed has no verdict, and one without native code only a failing one.
            removal.predicted = {module for module, verdict in after.items() if verdict == "fails"}
            removal.predicted -= used.keys() - working.keys()
            touched = {module for module, files in working.items() if files & removal.paths}
            for module in (touched if removal.kind == "library" else touched & after.keys()) | removal.predicted:
                key = f"{removal.name} {module}"
                if key not in known:
                    known[key] = used_files(copy.prefix, module, "-B") is None
                if known[key]:
                    removal.failing.add(module)
            # These are not tried unless they are predicted, so they would only flatter the share.
            extra = (removal.failing & removal.predicted) - working.keys()
            removal.failing, removal.predicted = removal.failing - extra, removal.predicted - extra
            copy.put_back(paths)
            copies.put(copy)

        for _ in pool.map(judge, removals):
            if kept:
                kept.write_text(json.dumps(known.copy()))
    return report(removals) and code == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elfcheck", type=Path, help="the binary")
    parser.add_argument("environment", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a file that keeps the results of the real imports for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folders = (options.elfcheck.resolve(), options.environment.resolve())
        sys.exit(not main(*folders, options.jobs, Path(temporary).resolve(), options.keep))
