#!/usr/bin/env python3
"""Time one peer on the programs of bench/networks; print a JSON line a row.

Each of the peer's idioms for a row is timed, and the fastest counts. `extra_bytes` is how far a
warm call raises the resident memory.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from fingerprint import fingerprint
from run import measure
from workloads import Array

BUDGET = 0.3
Named = dict[str, Array]
# A call does the work, and gives a function that lists its results by group, outside the clock.
Call = Callable[[], Callable[[], dict[str, list[Array]]]]


def part(inputs: Named, prefix: str) -> Named:
    return {name: x for name, x in inputs.items() if name.startswith(prefix)}


def load_inputs(folder: Path, wanted: str) -> dict[str, Named]:
    rows: dict[str, Named] = defaultdict(dict)
    for path in sorted(folder.glob("*.npy")):
        row, _, name = path.stem.split("-")
        if re.search(wanted, row):
            rows[row][name] = np.load(path)
    return rows


def status_bytes(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def extra_bytes(call: Call) -> int:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_bytes("VmRSS")
    call()
    return status_bytes("VmHWM") - before


def fingerprints(results: Callable[[], dict[str, list[Array]]]) -> dict[str, Any]:
    return {"results": {group: fingerprint(arrays) for group, arrays in results().items()}}


def fastest_idiom(idioms: Iterable[tuple[str, Call]]) -> dict[str, Any]:
    """Empty if there is none."""
    found = [
        (measure(call, BUDGET, fingerprints) | {"idiom": idiom}, call) for idiom, call in idioms
    ]
    if not found:
        return {}
    best, call = min(found, key=lambda pair: pair[0]["seconds"])
    times = {line["idiom"]: line["seconds"] for line, _ in found}
    return best | {"idioms": times, "extra_bytes": extra_bytes(call)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["jax", "torch", "torch-compile"])
    parser.add_argument("rows", help="a regular expression")
    parser.add_argument(
        "--inputs", type=Path, required=True, help="as `networks --inputs` fills it"
    )
    args = parser.parse_args()
    twins = importlib.import_module(f"networks_{args.peer.split('-')[0]}")
    for row, inputs in load_inputs(args.inputs, args.rows).items():
        try:
            line = fastest_idiom(twins.idioms(row, inputs, args.peer))
        except Exception as error:  # the other rows can still be timed
            line = {"error": f"{type(error).__name__}: {error}"[:200]}
        if line:
            line |= {"row": row, "peer": args.peer, "version": twins.VERSION}
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
