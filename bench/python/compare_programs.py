#!/usr/bin/env python3
"""Time the further programs beside JAX: at a small size, a usual one, and ten times that."""

from __future__ import annotations

import sys
from statistics import geometric_mean

import launch
import report
from report import COMPILED, EAGER, Row
from tables import at_least, microseconds, print_table, print_targets, times

SIZES = {"small": ("small", 1), "usual": ("large", 1), "tenfold": ("large", 10)}


def growth(usual: Row, tenfold: Row, peer: str, field: str) -> str:
    return f"{tenfold.lines[peer][field] / usual.lines[peer][field]:.0f}x"


def print_report(rows: dict[str, dict[str, Row]]) -> None:
    """`rows` holds the programs of each size."""
    targets = []
    for size, programs in rows.items():
        print(f"## {size.capitalize()} size\n\nMicroseconds a call.\n")
        print_table(
            ["program", "JAX jit", "eager", "compiled", "eager vs JAX", "compiled vs JAX"],
            [
                [
                    name,
                    *(microseconds(row.seconds(peer)) for peer in ("jax", EAGER, COMPILED)),
                    *(times(row.speedup(ours)) for ours in (EAGER, COMPILED)),
                ]
                for name, row in programs.items()
            ],
        )
        if ratios := {name: s for name, row in programs.items() if (s := row.speedup())}:
            worst = min(ratios, key=ratios.__getitem__)
            targets.append(at_least(f"{size}, geometric mean", geometric_mean(ratios.values()), 2))
            targets.append(at_least(f"{size}, the worst: {worst}", ratios[worst], 1))
    figures = [(peer, "seconds") for peer in ("jax", EAGER, COMPILED)]
    figures += [(ours, "extra_bytes") for ours in (EAGER, COMPILED)]
    print("## Growth from the usual size to ten times that\n")
    print_table(
        ["program", "JAX time", "eager time", "compiled time", "eager memory", "compiled memory"],
        [
            [name, *(growth(rows["usual"][name], row, *figure) for figure in figures)]
            for name, row in rows["tenfold"].items()
            if name in rows["usual"]
        ],
    )
    print_targets(targets)


def main() -> int:
    parser = launch.argument_parser(__doc__, "programs", cores=2)
    args = parser.parse_args()

    lines = launch.load(args.load or [])
    for kind, scale in [] if args.load else SIZES.values():
        options = [f"({args.rows or '.'}).*/{kind}", "--programs", "--scale", scale]
        commands = launch.peer_commands(args.peers, "run.py", "jax", options, "kalman|recurrent")
        commands["ambigrad"] = [args.build / "bench" / "peers", *options]
        found = launch.take_turns(commands, args.cores, args.passes)
        lines += [line | {"cores": args.cores, "scale": scale} for line in found]
        launch.save(args.save, lines)

    runs = report.runs_of(lines)
    print_report(
        {
            size: {
                row.workload: row
                for run in runs
                for row in run.rows
                if (row.size, run.scale) == key and len(row.lines) == 3
            }
            for size, key in SIZES.items()
        }
    )
    faults = [fault for run in runs for fault in run.faults]
    for fault in faults:
        print(f"FAULT {fault}")
    return int(bool(faults) or not runs)


if __name__ == "__main__":
    sys.exit(main())
