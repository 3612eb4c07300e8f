#!/usr/bin/env python3
"""Time custom rules, foreign code, checkpoints, scans and implicit functions beside JAX."""

from __future__ import annotations

import sys

from report import COMPILED, Row
from suite import Suite, compare
from tables import at_most

# Each scan with checkpoints, and the same loop when it keeps every step.
PAIRS = ("eager", "plain_tape"), ("grad", "plain_tape"), ("grad", "one_segment")


def scan_targets(rows: dict[str, Row]) -> list[list[str]]:
    found = []
    for pair in PAIRS:
        names = [f"scan/{mode}/large" for mode in pair]
        if all(name in rows for name in names):
            saving, keeping = (rows[name].lines[COMPILED] for name in names)
            sizes = " and ".join(f"{x['peak_bytes'] / 1e6:.1f}" for x in (saving, keeping))
            what = f"{names[0]} over {names[1]}, in {sizes} MB"
            found.append(at_most(what, saving["seconds"] / keeping["seconds"], 1.6))
    return found


if __name__ == "__main__":
    suite = Suite(
        "solvers", "solvers_peers.py", {"jax": "JAX jit"}, scan_targets, "scan|fixed_point"
    )
    sys.exit(compare(suite, __doc__))
