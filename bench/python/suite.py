"""Timing a table of rows beside its peers, and reporting it against the targets."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

import launch
from report import COMPILED, Row
from tables import at_least, microseconds, print_table, print_targets, times


@dataclass
class Suite:
    program: str  # in build/bench
    script: str  # times one peer
    peers: dict[str, str]  # with their titles
    targets: Callable[[dict[str, Row]], list[list[str]]]  # besides those of speed
    loops: str = ""  # the rows in which JAX has loops


def measure(suite: Suite, args: argparse.Namespace) -> list[launch.Line]:
    commands: dict[str, launch.Command] = {}
    for peer in suite.peers:
        commands |= launch.peer_commands(args.peers, suite.script, peer, [args.rows], suite.loops)
    commands["ambigrad"] = [args.build / "bench" / suite.program, args.rows]
    lines = launch.take_turns(commands, args.cores, args.passes)
    launch.save(args.save, lines)
    return lines


def compare(suite: Suite, description: str | None) -> int:
    parser = launch.argument_parser(description, suite.program, cores=2)
    args = parser.parse_args()

    lines = launch.load(args.load) if args.load else measure(suite, args)
    faults = [f"{line['row']}: {line['error']}" for line in lines if "error" in line]
    rows = {
        x["row"]: Row(x["row"], {}) for x in lines if x["peer"] == COMPILED and "error" not in x
    }
    for line in lines:
        if line["row"] in rows:
            rows[line["row"]].lines[line["peer"]] = line
    faults += [f"{name}: the results differ" for name, row in rows.items() if not row.agrees()]
    ratios = {
        name: ratio
        for name, row in rows.items()
        for peer in suite.peers
        if row.agrees() and (ratio := row.speedup(COMPILED, peer))
    }
    print("Microseconds a call.\n")
    print_table(
        ["row", *suite.peers.values(), "ambigrad", "speed-up"],
        [
            [
                name,
                *(microseconds(row.seconds(p)) for p in (*suite.peers, COMPILED)),
                times(ratios.get(name)),
            ]
            for name, row in rows.items()
        ],
    )
    targets = suite.targets(rows)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        targets.append(
            at_least(f"{len(ratios)} rows, geometric mean", geometric_mean(ratios.values()), 2)
        )
        targets.append(at_least(f"the worst row, {worst}", ratios[worst], 1))
    print_targets(targets)
    for fault in faults:
        print(f"FAULT {fault}")
    return int(bool(faults) or not rows)
