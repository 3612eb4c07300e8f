#!/usr/bin/env python3
"""Time exported C beside CasADi's, both compiled by gcc -O2, and compare their sizes."""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path

import launch
from launch import Line
from tables import at_least, at_most, microseconds, print_table, print_targets

# Each model's speed over CasADi's, and its share of CasADi's time in gcc.
SPEED_TARGETS = {"arm": 1, "mpc": 2, "power_flow": 2}
COMPILING_TARGETS = {"mpc": 0.2, "power_flow": 0.2}
HORIZONS = ["horizon/50", "horizon/500"]
# What passes for no growth over a tenfold horizon: the tables of the pattern do grow.
GROWTH = 1.5


def measure(args: argparse.Namespace) -> list[Line]:
    generated, python = args.peers / "generated", launch.peer_python(args.peers, "casadi")
    folder, pglib = Path(__file__).parent, os.environ.get("PGLIB")
    launch.run([python, "-B", folder / "control_peers.py", generated, "^(arm|mpc)/"], 1)
    grid = [generated, "^power_flow/", *(["--pglib", pglib] if pglib else [])]
    launch.run([python, "-B", folder / "sparse_models_peers.py", *grid], 1)
    command = [args.build / "bench" / "export", generated, args.rows]
    command += ["--finite-only"] if args.finite_only else []
    lines = launch.take_turns({"exported C and CasADi's": command}, args.cores, args.passes)
    for line in (line for line in lines if "casadi_seconds" in line):
        record = generated / f"{line['row'].removesuffix('/traced')}.json"
        line["casadi_gcc_seconds"] = json.loads(record.read_text())["seconds"]
    launch.save(args.save, lines)
    return lines


def cells_of(line: Line) -> list[str]:
    def both(key: str, scale: float, digits: int) -> str:
        return " / ".join(f"{line[k] * scale:.{digits}f}" for k in (key, f"casadi_{key}"))

    speeds = f"{microseconds(line['seconds'])} / {microseconds(line['casadi_seconds'])}"
    work = f"{line['work_bytes'] / 1000:.0f}"
    return [line["row"], speeds, both("bytes", 1e-3, 0), both("gcc_seconds", 1, 2), work]


def targets_of(line: Line) -> list[list[str]]:
    row, model = line["row"], line["row"].split("/")[0]
    targets = [
        at_least(f"{row}: speed", line["casadi_seconds"] / line["seconds"], SPEED_TARGETS[model]),
        at_most(f"{row}: size", line["bytes"] / line["casadi_bytes"], 1),
    ]
    if model in COMPILING_TARGETS:
        share = line["gcc_seconds"] / line["casadi_gcc_seconds"]
        targets.append(at_most(f"{row}: gcc's time", share, COMPILING_TARGETS[model]))
    return targets


def main() -> int:
    parser = launch.argument_parser(__doc__, "export", cores=1)
    parser.add_argument("--finite-only", action="store_true", help="export with that option")
    args = parser.parse_args()

    lines = launch.load(args.load) if args.load else measure(args)
    good = {line["row"]: line for line in lines if "error" not in line}
    compared = [line for line in good.values() if "casadi_seconds" in line]
    print("Each pair is of the exported C, and then of CasADi's.\n")
    header = ["row", "a call, us", "object code, kB", "gcc, s", "work arrays, kB"]
    print_table(header, [cells_of(line) for line in compared])
    targets = [target for line in compared for target in targets_of(line)]
    if all(row in good for row in HORIZONS):
        short, long = (good[row]["gcc_seconds"] for row in HORIZONS)
        targets.append(at_most("gcc's time at 500 stages over 50", long / short, GROWTH))
    print_targets(targets)
    faults = [line for line in lines if "error" in line]
    for line in faults:
        print(f"FAULT {line['row']}: {line['error']}")
    return int(bool(faults) or not good)


if __name__ == "__main__":
    sys.exit(main())
