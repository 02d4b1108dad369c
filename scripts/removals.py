"""Takes packages or files out of a copy of an environment, and puts them back."""

from __future__ import annotations

import csv
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Removal:
    kind: str
    name: str
    # From the prefix.
    paths: set[str]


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
