#!/usr/bin/env python3
"""Time every op in ambigrad and in its peers, save the raw lines and print the table."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import launch
import report_math
from launch import Line
from report import Tolerance, fingerprint_text
from tables import at_least, at_most, microseconds, print_table, print_targets, times

INPUTS = ("small", "large", "strided", "broadcast")
# PyTorch spreads cholesky's derivative over both triangles, so only the times can be compared.
OTHER_CONVENTION = ("cholesky/jvp/", "cholesky/vjp/")


def time_peer(args: argparse.Namespace, peer: str, rows: list[Line], *command: str) -> list[Line]:
    if not rows:
        return []
    print(f"Timing {peer}", file=sys.stderr)
    script, *options = command
    python = [launch.peer_python(args.peers, peer), "-B", Path(__file__).with_name(script)]
    return launch.run([*python, *options], args.cores, rows)


def one_pass(args: argparse.Namespace, folder: str) -> list[Line]:
    print("Timing ambigrad", file=sys.stderr)
    program = [args.build / "bench" / "ops", args.rows, "--operands", folder]
    lines = launch.run([*program, *["--f64"] * args.f64], args.cores)
    basic = [line for line in lines if line["family"] != "math"]
    further = [line for line in lines if line["family"] == "math" and "error" not in line]
    lines += time_peer(args, "torch", basic, "torch_ops.py")
    for peer in report_math.PEERS:
        lines += time_peer(args, peer, further, "math_peers.py", peer, folder)
    if basic:
        lines += launch.run([args.build / "bench" / "dispatch"], args.cores)
    return lines


def measure(args: argparse.Namespace) -> list[Line]:
    with tempfile.TemporaryDirectory() as folder:
        lines = [line for _ in range(args.passes) for line in one_pass(args, folder)]
    lines = launch.fastest(lines)
    launch.save(args.save, lines)
    return lines


def compare(ours: dict[str, Line], theirs: dict[str, Line]) -> tuple[dict[str, float], list[str]]:
    """Each row's speed-up, and what is wrong with the rows that have none."""
    speedups, faults = {}, []
    for row, line in ours.items():
        peer = theirs.get(row, {"error": "no line"})
        if "error" in line:
            faults.append(f"FAULT {row}: {line['error']}")
        elif "error" in peer:
            faults.append(f"PyTorch cannot run {row}: {peer['error']}")
        elif row.startswith(OTHER_CONVENTION) or Tolerance(1e-4, 1e-4).allows(line, peer):
            speedups[row] = peer["seconds"] / line["seconds"]
        else:
            faults.append(f"FAULT {row}: {fingerprint_text(line)} against {fingerprint_text(peer)}")
    return speedups, faults


def targets(ours: dict[str, Line], speedups: dict[str, float]) -> list[list[str]]:
    found = []
    # A view costs next to nothing at any size, and would flatter the means.
    work = {row: s for row, s in speedups.items() if ours[row]["family"] != "view"}
    for inputs in INPUTS:
        if ratios := [s for row, s in work.items() if row.endswith(inputs)]:
            what = f"{len(ratios)} {inputs} rows without the views, geometric mean"
            found.append(at_least(what, geometric_mean(ratios), 1.5))
    if big := {row: s for row, s in speedups.items() if not row.endswith("small")}:
        slow = sorted((row for row in big if big[row] < 0.8), key=big.__getitem__)
        found += [at_least(row, big[row], 0.8) for row in slow or [min(big, key=big.__getitem__)]]
    seconds = {row: line["seconds"] for row, line in ours.items() if "seconds" in line}
    costs = {
        row: seconds[row] / value
        for row in seconds
        if row.endswith("/jvp/large") and ours[row]["family"] == "elementwise"
        if (value := seconds.get(row.replace("/jvp/", "/value/")))
    }
    if costs:
        found.append(
            at_most(
                "elementwise JVP over value, geometric mean", geometric_mean(costs.values()), 2.2
            )
        )
        found += [at_most(f"{row} over its value", c, 2.2) for row, c in costs.items() if c > 2.2]
    for row, line in ours.items():
        if direct := line.get("direct_seconds"):
            found.append(at_most(f"{row} over the direct call", line["seconds"] / direct, 1.1))
    return found


def report(lines: list[Line]) -> list[str]:
    """Prints the tables of the rows that are compared with PyTorch alone, and gives the faults."""
    ours, theirs = (
        {x["row"]: x for x in lines if x.get("peer") == p and x.get("family") != "math"}
        for p in ("ambigrad", "torch")
    )
    if not ours:
        return []
    speedups, faults = compare(ours, theirs)

    def cell(row: str) -> str:
        mine, other = (microseconds(side.get(row, {}).get("seconds")) for side in (ours, theirs))
        return f"{mine} / {other} = {times(speedups.get(row))}" if row in ours else ""

    print("Microseconds a call: ambigrad / PyTorch = speed-up.\n")
    names = dict.fromkeys(row.rpartition("/")[0] for row in ours)
    print_table(["op", *INPUTS], [[name, *(cell(f"{name}/{i}") for i in INPUTS)] for name in names])
    summary = targets(ours, speedups)
    for tiny in (line["op_seconds"] for line in lines if "op_seconds" in line):
        summary.append(at_most("one op on a tiny tensor", tiny["plain"] * 1e9, 100, " ns"))
        summary.append(at_most("one taped op on a tiny tensor", tiny["taped"] * 1e9, 200, " ns"))
    print_targets(summary)
    return faults


def main() -> int:
    parser = launch.argument_parser(__doc__, "ops", cores=2)
    parser.add_argument("--f64", action="store_true", help="double precision instead of single")
    args = parser.parse_args()
    lines = launch.load(args.load) if args.load else measure(args)
    faults = report(lines) + report_math.report(lines)
    print(*faults, sep="\n")
    return int(any(fault.startswith("FAULT") for fault in faults))


if __name__ == "__main__":
    sys.exit(main())
