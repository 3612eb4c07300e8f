#!/usr/bin/env python3
"""Generate CasADi's C for the rows of bench/control, and compile it to FOLDER/MODEL/RESULT.so.

A library is compiled again only if its source, the compiler or the processor has changed. A JSON
line a row gives the processor time that gcc took when it was.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import casadi as ca
from control_models import PEERS

GCC = ["gcc", "-O2", "-march=native", "-fno-math-errno", "-shared", "-fPIC"]


def source_of(function: ca.Function) -> str:
    # The canonical form lists the entries of a dense result too.
    generator = ca.CodeGenerator("generated", {"force_canonical": True})
    generator.add(function)
    return generator.dump()


def digest_of(source: str) -> str:
    """The predefined macros tell gcc's version, and the processor that -march=native stands for."""
    macros = subprocess.check_output([*GCC, "-dM", "-E", "-x", "c", os.devnull], text=True)
    return hashlib.sha256("\n".join([*GCC, macros, source]).encode()).hexdigest()


def seconds_to_compile(source: Path) -> float:
    before = os.times()
    subprocess.run([*GCC, source, "-o", source.with_suffix(".so"), "-lm"], check=True)
    after = os.times()
    user = after.children_user - before.children_user
    return round(user + after.children_system - before.children_system, 3)


def build(source: str, stem: Path) -> float:
    """Makes STEM.so unless it is up to date, and gives the seconds that gcc took for it."""
    record, digest = stem.with_suffix(".json"), digest_of(source)
    if record.exists() and stem.with_suffix(".so").exists():
        earlier = json.loads(record.read_text())
        if earlier["digest"] == digest:
            return earlier["seconds"]
    print(f"Compiling {stem}.c", file=sys.stderr)
    stem.parent.mkdir(parents=True, exist_ok=True)
    record.unlink(missing_ok=True)
    stem.with_suffix(".c").write_text(source)
    seconds = seconds_to_compile(stem.with_suffix(".c"))
    record.write_text(json.dumps({"digest": digest, "seconds": seconds}))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression")
    args = parser.parse_args()
    for name, make in PEERS.items():
        if re.search(args.rows, name) or re.search(args.rows, f"{name}/traced"):
            seconds = build(source_of(make()), args.folder / name)
            print(json.dumps({"row": name, "peer": "gcc", "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
