#!/usr/bin/env python3
"""Time the large programs of bench/networks beside JAX, PyTorch and torch.compile."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import defaultdict
from statistics import geometric_mean

import launch
from launch import Line
from report import COMPILED, PEERS, TOLERANCES, distance
from tables import at_least, at_most, print_table, print_targets, times

BY_HAND = "by-hand"
TARGETS = {"gpt": 1.5, "resnet": 1.3, "forces": 2.5, "force_loss": 2.5, "attention": 1.5}
TARGETS |= {"wave": 1} | dict.fromkeys(("heat3d", "conv3d", "optics", "topk"), 1.3)
OTHER_KINDS = ("ctc", "radiance", "elasticity", "sinkhorn", "state_space")
LOOPS = "ctc|state_space"
# Rounding moves some of the ResNet's relus across 0, which changes its gradient.
SENSITIVE = {("resnet", "velocity"): 1e-2}


def measure(args: argparse.Namespace) -> list[Line]:
    ours = [args.build / "bench" / "networks", args.rows]
    launch.keep_jax_programs(args.peers)
    with tempfile.TemporaryDirectory() as folder:
        launch.run([*ours, "--inputs", folder], 1)
        commands: dict[str, launch.Command] = {}
        for peer in [] if args.reuse else args.against:
            options = [args.rows, "--inputs", folder]
            commands |= launch.peer_commands(args.peers, "networks_peers.py", peer, options, LOOPS)
        return launch.on_each_core_count(args, commands | {COMPILED: ours})


def disagreements(row: str, sides: dict[str, Line]) -> list[str]:
    ours = sides[COMPILED]
    tolerance = TOLERANCES[ours["dtype"]].projection
    return [
        f"{row}: the {group} differs from that of {peer} by {gap:.2g}"
        for peer, line in sides.items()
        for group, theirs in line["results"].items()
        if not (gap := distance(ours["results"][group], theirs))
        <= SENSITIVE.get((row, group), tolerance)
    ]


def speedup(sides: dict[str, Line]) -> float | None:
    theirs = [line["seconds"] for peer, line in sides.items() if peer != COMPILED]
    return min(theirs) / sides[COMPILED]["seconds"] if theirs else None


def targets(rows: dict[str, dict[str, Line]]) -> list[list[str]]:
    ratios = {row: ratio for row, sides in rows.items() if (ratio := speedup(sides))}
    found = [at_least(row, ratios[row], goal) for row, goal in TARGETS.items() if row in ratios]
    if "attention" in ratios:
        sizes = {peer: line["extra_bytes"] / 1e6 for peer, line in rows["attention"].items()}
        ours = sizes.pop(COMPILED)
        what = ", ".join(f"{PEERS[peer]} {size:.1f}" for peer, size in sizes.items())
        found.append(
            at_most(f"attention's memory ({what})", ours, round(min(sizes.values()), 1), " MB")
        )
    if others := [ratios[row] for row in OTHER_KINDS if row in ratios]:
        found.append(
            at_least(f"{len(others)} of other kinds, geometric mean", geometric_mean(others), 2)
        )
    return found


def report(cores: int, lines: list[Line]) -> list[str]:
    """Prints the tables of one number of cores, and gives the faults."""
    faults = [
        f"{line['row']}, {line['peer']}: {line['error']}" for line in lines if "error" in line
    ]
    timed: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in (line for line in lines if "error" not in line):
        timed[line["row"]][line["peer"]] = line
    rows = {}
    for row in (row for row in (*TARGETS, *OTHER_KINDS) if COMPILED in timed[row]):
        if wrong := disagreements(row, timed[row]):
            faults += wrong
        else:
            rows[row] = timed[row]

    def cells(row: str, sides: dict[str, Line]) -> list[str]:
        spent = [
            f"{sides[s]['seconds'] * 1e3:.1f}" if s in sides else "-"
            for s in (*PEERS, BY_HAND, COMPILED)
        ]
        peers = (line for side, line in sides.items() if side != COMPILED)
        best = min(peers, key=lambda line: line["seconds"], default={})
        return [row, *spent, times(speedup(sides)), best.get("version", "-")]

    print(f"## {cores} core{'s' * (cores > 1)}\n\nMilliseconds a call.\n")
    header = [
        "program",
        *PEERS.values(),
        "C by hand",
        "ambigrad",
        "speed-up",
        "the fastest peer's version",
    ]
    print_table(header, [cells(row, sides) for row, sides in rows.items()])
    print_targets(targets(rows))
    return faults


def main() -> int:
    parser = launch.argument_parser(__doc__, "networks", cores=[1, 2])
    launch.add_choice_of_peers(parser, PEERS)
    args = parser.parse_args()
    lines = launch.load(args.load) if args.load else measure(args)
    faults = []
    for cores in sorted({line["cores"] for line in lines}):
        faults += report(cores, [line for line in lines if line["cores"] == cores])
    for fault in faults:
        print(f"FAULT {fault}")
    return int(bool(faults) or not lines)


if __name__ == "__main__":
    sys.exit(main())
