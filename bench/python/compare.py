#!/usr/bin/env python3
"""Run the peers and ambigrad in turn, save the raw lines and print the table."""

from __future__ import annotations

import argparse
import sys

import launch
import report


def measure(args: argparse.Namespace) -> list[launch.Line]:
    rows = [args.rows, "--scale", args.scale]
    commands: dict[str, launch.Command] = {}
    for peer in [] if args.reuse else args.against:
        commands |= launch.peer_commands(args.peers, "run.py", peer, rows, loops="rollout")
    commands["ambigrad"] = [args.build / "bench" / "peers", *rows]
    commands["the peak rate"] = [args.build / "bench" / "peak"]
    return launch.on_each_core_count(args, commands, scale=args.scale)


def main() -> int:
    parser = launch.argument_parser(__doc__, "peers", cores=[1, 2])
    parser.add_argument("--scale", type=float, default=1, help="multiplies each first size")
    launch.add_choice_of_peers(parser, report.PEERS)
    args = parser.parse_args()

    lines = launch.load(args.load) if args.load else measure(args)
    runs = report.runs_of(lines)
    for run in runs:
        report.print_run(run)
    return int(not runs or any(run.faults for run in runs))


if __name__ == "__main__":
    sys.exit(main())
