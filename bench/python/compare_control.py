#!/usr/bin/env python3
"""Time compiled plans beside CasADi's C and loops by hand, and their set-up beside gcc."""

from __future__ import annotations

import argparse
import os
import re
import sys
from pathlib import Path

import launch
from ceres_peers import build_ceres
from launch import Line
from report import COMPILED
from tables import at_least, at_most, microseconds, print_table, print_targets, times

# Each row's speed over its peer's, with AVX-512. The first are those of bench/sparse_models.
SPARSE_TARGETS = {
    "power_flow/jacobian/traced": 5,
    "power_flow/hessian/traced": 5,
    "bundle/jacobian/traced": 3,
}
STIFF = "stiff/jacobian"
SPEED_TARGETS = {
    STIFF: 1,
    "arm/jacobian": 2,
    "arm/hessian": 2,
    "arm/batch": 6,
    "mpc/jacobian": 4,
    "mpc/hessian": 4,
    "reactions/value": 1,
    "reactions/jacobian": 1,
    "rosenbrock/grad": 0.8,
    "nbody/grad": 0.8,
    "diffusion/grad": 0.8,
    "llsq/grad": 2,
    "arm/value/traced": 0.8,
    "arm/jacobian/traced": 2,
    "arm/hessian/traced": 2,
    "mpc/jacobian/traced": 4,
    "mpc/hessian/traced": 4,
    # The peer of these gives the value alone.
    "heston/grad/traced": round(1 / 0.2, 2),
    "libor/grad/traced": round(1 / 0.45, 2),
}
UNTARGETED = [
    "arm/value",
    "heston/grad",
    "libor/grad",
    "reactions/value_sx",
    "reactions/jacobian_sx",
]
TRACED, TENSORS_OVER_TRACED = "/traced", 1.5
CALL, CALL_NANOSECONDS = "trivial/call", 30
PLANNING = "planning"
POWER_FLOW_SET_UP = 0.3
IPOPT = "Ipopt"
# The costs that pglib-opf v23.07 publishes, in five digits.
OPTIMA = {"power_flow/case118_ieee": 9.7214e4, "power_flow/case2869_pegase": 2.4628e6}
GCC, GCC_OVER_SET_UP = "gcc", 100
# What passes for linear, over a hundredfold in ops. It leaves room for outgrowing the caches.
GROWTH_PER_OP = 2


def speed_target(row: str, instruction_set: str) -> float:
    """Narrower vectors halve the targets above 2, and leave two thirds of the others."""
    target = (SPEED_TARGETS | SPARSE_TARGETS)[row]
    if instruction_set == "avx512":
        return target
    return target / 2 if target > 2 else round(target * 2 / 3, 3)


def measure(args: argparse.Namespace) -> list[Line]:
    def picked(*rows: str) -> bool:
        return any(re.search(args.rows, row) for row in rows)

    programs, generated = args.build / "bench", args.peers / "generated"
    lines, commands = [], {}
    if picked(*SPEED_TARGETS.keys() - {STIFF}, *UNTARGETED, CALL):
        script = Path(__file__).with_name("control_peers.py")
        python = launch.peer_python(args.peers, "casadi")
        lines = launch.run([python, "-B", script, generated, args.rows], args.cores)
        commands["plans and peers"] = [programs / "control", args.rows, "--peers", generated]
    pglib = os.environ.get("PGLIB")
    solved = list(OPTIMA) if pglib else []
    if picked(*SPARSE_TARGETS, *(row.removesuffix(TRACED) for row in SPARSE_TARGETS), *solved):
        script = Path(__file__).with_name("sparse_models_peers.py")
        python = launch.peer_python(args.peers, "casadi")
        data, solve = (["--pglib", pglib], ["--solve"]) if pglib else ([], [])
        launch.run([python, "-B", script, generated, args.rows, *data], args.cores)
        commands["sparse models"] = [programs / "sparse_models", generated, args.rows, *solve]
    if picked(STIFF):
        library = generated / f"{STIFF}.so"
        build_ceres(Path(__file__).parents[1] / "stiff" / "ceres.cpp", library)
        commands[STIFF] = [programs / "stiff", library]
    if picked(PLANNING):
        commands[PLANNING] = [programs / PLANNING]
    if not commands:
        sys.exit(f'no row matches "{args.rows}"')
    lines += launch.take_turns(commands, args.cores, args.passes)
    launch.save(args.save, lines)
    return lines


def report_speeds(ours: dict[str, Line], peers: dict[str, Line]) -> None:
    table = []
    for row, peer in peers.items():
        ratio = peer["seconds"] / ours[row]["seconds"]
        cells = [row, times(ratio), "", ""]
        if row in SPEED_TARGETS | SPARSE_TARGETS:
            cells = at_least(row, ratio, speed_target(row, ours[row]["isa"]))
        seconds = (microseconds(side["seconds"]) for side in (peer, ours[row]))
        table.append([row, peer["peer"], *seconds, *cells[1:]])
    if table:
        sets = ", ".join(sorted({ours[row]["isa"] for row in peers}))
        print(f"Microseconds a call, with the targets for {sets}.\n")
        print_table(["row", "peer", "its time", "ambigrad", "speed-up", "target", ""], table)


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e3:.2f}"


def report_set_up(ours: dict[str, Line], gcc: dict[str, Line]) -> None:
    table = []
    for row in (row for row in gcc if row in SPEED_TARGETS and row in ours):
        seconds = gcc[row]["seconds"], ours[row].get("pattern"), ours[row]["set_up"]
        verdict = at_least(row, gcc[row]["seconds"] / ours[row]["set_up"], GCC_OVER_SET_UP)
        table.append([row, *map(milliseconds, seconds), *verdict[1:]])
    if table:
        print("Milliseconds of gcc on CasADi's C, and of recording, planning and emitting.\n")
        print_table(["row", "gcc", "pattern", "set-up", "gcc over set-up", "target", ""], table)


def report_growth(ours: dict[str, Line]) -> list[list[str]]:
    """Prints the set-up of unrolled loops, and gives its targets."""
    per_op: dict[str, dict[int, float]] = {}
    for line in (line for line in ours.values() if "ops" in line):
        per_op.setdefault(line["mode"], {})[line["ops"]] = line["seconds"] / line["ops"]
    if not per_op:
        return []
    sizes = sorted(next(iter(per_op.values())))
    print("Microseconds of set-up for each op of an unrolled loop.\n")
    print_table(
        ["mode", *(f"{ops:,} ops" for ops in sizes)],
        [[mode, *(microseconds(each[ops]) for ops in sizes)] for mode, each in per_op.items()],
    )
    span = f"set-up for each op, at {sizes[-1]:,} over {sizes[0]:,}"
    return [
        at_most(f"{span}: {mode}", each[sizes[-1]] / each[sizes[0]], GROWTH_PER_OP)
        for mode, each in per_op.items()
    ]


def compare_forms(ours: dict[str, Line]) -> list[list[str]]:
    """The targets of the rows that are written both in tensor ops and as scalar code."""
    ratios = {
        row: ours[row]["seconds"] / ours[row + TRACED]["seconds"]
        for row in ours
        if row + TRACED in ours
    }
    return [
        at_most(f"{row}: the tensor form's time over the traced one's", ratio, TENSORS_OVER_TRACED)
        for row, ratio in ratios.items()
    ]


def set_up_targets(ours: dict[str, Line]) -> list[list[str]]:
    return [
        at_most(f"{row}: the whole set-up", line["whole_set_up"], POWER_FLOW_SET_UP, " s")
        for row, line in ours.items()
        if row.startswith("power_flow/")
    ]


def report_solutions(lines: list[Line]) -> list[str]:
    """Prints what Ipopt has reached, and gives the faults."""
    table, faults = [], []
    for line in (line for line in lines if line["peer"] == IPOPT):
        published = OPTIMA[line["row"].removesuffix(TRACED)]
        costs = f"{line['cost']:.3f}", f"{published:.4e}"
        seconds = (milliseconds(line[key]) for key in ("seconds", "in_callbacks"))
        table.append([line["row"], *costs, str(line["iterations"]), *seconds])
        if f"{line['cost']:.4e}" != costs[1]:
            faults.append(f"{line['row']}: Ipopt has not reached the published cost")
    if table:
        print("Ipopt on our callbacks, whose time includes planning.\n")
        print_table(["row", "cost", "published", "iterations", "ms", "in callbacks"], table)
    return faults


def main() -> int:
    parser = launch.argument_parser(__doc__, "control", cores=1)
    args = parser.parse_args()

    lines = launch.load(args.load) if args.load else measure(args)
    faults = [f"{line['row']}: {line['error']}" for line in lines if "error" in line]
    ours = {x["row"]: x for x in lines if x["peer"] == COMPILED and "error" not in x}
    others = [x for x in lines if x["peer"] != COMPILED and x["row"] in ours]
    report_speeds(ours, {x["row"]: x for x in others if x["peer"] != GCC})
    report_set_up(ours, {x["row"]: x for x in others if x["peer"] == GCC})
    faults += report_solutions(lines)
    targets = report_growth(ours) + compare_forms(ours) + set_up_targets(ours)
    if CALL in ours:
        nanoseconds = ours[CALL]["seconds"] * 1e9
        targets.append(at_most("a call of a trivial plan", nanoseconds, CALL_NANOSECONDS, " ns"))
    if targets:
        print_targets(targets)
    for fault in faults:
        print(f"FAULT {fault}")
    return int(bool(faults) or not lines)


if __name__ == "__main__":
    sys.exit(main())
