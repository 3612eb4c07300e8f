"""Build the peers that are written on Ceres, each as a library."""

from __future__ import annotations

import subprocess
from pathlib import Path

GXX = ["g++", "-std=c++17", "-O3", "-march=native", "-fno-math-errno", "-DNDEBUG"]


def build_ceres(source: Path, library: Path) -> None:
    """Builds it again only if a file beside the source has changed."""
    newest = max(file.stat().st_mtime for file in source.parent.iterdir())
    if library.exists() and library.stat().st_mtime > newest:
        return
    library.parent.mkdir(parents=True, exist_ok=True)
    eigen = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True).split()
    output = ["-shared", "-fPIC", "-o", str(library), "-lceres", "-lglog"]
    subprocess.run([*GXX, *eigen, str(source), *output], check=True)
