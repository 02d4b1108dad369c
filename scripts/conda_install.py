"""Installs conda-forge packages with py-rattler, for machines that have no conda client."""

from __future__ import annotations

import argparse
import asyncio
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str], no_deps: bool) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    names = {spec.split("=")[0] for spec in specs}
    wanted = [record for record in records if not no_deps or record.name.normalized in names]
    await rattler.install(wanted, prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--no-deps", action="store_true")
    arguments = parser.parse_intermixed_args()
    asyncio.run(install(arguments.prefix, arguments.specs, arguments.no_deps))
