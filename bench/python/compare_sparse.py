#!/usr/bin/env python3
"""Time the sparse derivatives beside CasADi, and the products for solvers beside JAX."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean

import launch
from report import COMPILED, Row
from tables import at_least, at_most, microseconds, print_table, print_targets, times

PEERS = {"casadi": "CasADi", "jax": "JAX jit"}


def measure(args: argparse.Namespace) -> list[launch.Line]:
    script, lines = Path(__file__).with_name("solver_peers.py"), []
    for peer in PEERS:
        python = launch.peer_python(args.peers, peer)
        lines += launch.run([python, "-B", script, peer, args.rows], args.cores)
    lines += launch.run([args.build / "bench" / "sparse", args.rows], args.cores)
    launch.save(args.build / "bench" / "sparse.jsonl", lines)
    return lines


def brusselator_targets(rows: dict[str, Row]) -> list[list[str]]:
    names = [f"brusselator/{mode}/large" for mode in ("value", "sparse_jacobian")]
    if not all(name in rows for name in names):
        return []
    value, jacobian = (rows[name].lines[COMPILED] for name in names)
    cost, set_up = (
        jacobian["seconds"] / value["seconds"],
        jacobian["set_up"] + jacobian["first_call"],
    )
    return [
        at_most("the large brusselator's Jacobian against its value", cost, 25),
        at_most("its set-up and first call", set_up, 2, " s"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, default=Path("build/peers"))
    parser.add_argument("--load", type=Path, nargs="+", help="report saved lines; the last wins")
    args = parser.parse_args()

    lines = [x for path in args.load for x in launch.load(path)] if args.load else measure(args)
    faults = [f"{line['row']}: {line['error']}" for line in lines if "error" in line]
    rows = {
        x["row"]: Row(x["row"], {}) for x in lines if x["peer"] == COMPILED and "error" not in x
    }
    for line in lines:
        if line["row"] in rows:
            rows[line["row"]].lines[line["peer"]] = line
    faults += [f"{name}: the norms differ" for name, row in rows.items() if not row.norms_agree()]
    ratios = {
        name: ratio
        for name, row in rows.items()
        for peer in PEERS
        if row.norms_agree() and (ratio := row.speedup(COMPILED, peer))
    }
    print("Microseconds a call.\n")
    print_table(
        ["row", *PEERS.values(), "ambigrad", "speed-up"],
        [
            [
                name,
                *(microseconds(row.seconds(p)) for p in (*PEERS, COMPILED)),
                times(ratios.get(name)),
            ]
            for name, row in rows.items()
        ],
    )
    targets = brusselator_targets(rows)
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


if __name__ == "__main__":
    sys.exit(main())
