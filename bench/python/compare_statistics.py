#!/usr/bin/env python3
"""Time log densities beside Stan and JAX, a Laplace approximation beside TMB, an ODE beside Stan's
rk45, and Taylor mode beside JAX's jet. Every value and gradient is compared, entry by entry."""

from __future__ import annotations

import argparse
import os
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import launch
import statistics_peers
from launch import Line
from report import COMPILED
from tables import at_least, microseconds, print_table, print_targets, times

MODELS = (
    "schools radon_mn radon_all negbin ordered lkj irt gp11 gp200 gp1000 tobit gamma_cens bym2"
    " garch hmm lotka"
).split()
SCANS = MODELS[-3:]
ODE, EXACT_ODE, LAPLACE = "lotka_ode", "lotka_exact", "laplace"
RESIDUALS = ["residual4", "residual6"]
# Speeds over the fastest peer's, with AVX-512. Narrower vectors are to reach two thirds.
ALL_MODELS_TARGET, EACH_MODEL_TARGET, SCANS_TARGET = 2.5, 1.1, 2
ROW_TARGETS = {ODE: 3, LAPLACE: 3, **dict.fromkeys(RESIDUALS, 2)}

# The difference allowed in an entry; see `difference`. Stan's log normal distribution function and
# incomplete gamma function have approximate slopes, so there only JAX is held to full accuracy.
TOLERANCE = 1e-9
TOLERANCES = {
    ("tobit", "Stan"): 1e-3,
    ("gamma_cens", "Stan"): 1e-2,
    (LAPLACE, "TMB"): 1e-6,
    **{(row, "JAX"): 2e-3 for row in RESIDUALS},
}

XLA_FLAGS = f"--xla_cpu_multi_thread_eigen=false {launch.SMALL_LOOPS}"


def measure(args: argparse.Namespace) -> list[Line]:
    def picked(*rows: str) -> bool:
        return any(re.search(args.rows, row) for row in rows)

    if not picked(*MODELS, *ROW_TARGETS):
        sys.exit(f'no row matches "{args.rows}"')
    scripts, folder = Path(__file__).parent, args.build / "bench/statistics_data"
    python = [launch.peer_python(args.peers, "jax"), "-B"]
    os.environ["XLA_FLAGS"] = XLA_FLAGS
    launch.keep_jax_programs(args.peers)
    launch.run([*python, scripts / "statistics_data.py", folder, *filter(None, [args.data])], 1)

    ours = [args.build / "bench/statistics", folder, args.rows, "--turns", args.turns]
    if picked(*MODELS, ODE):
        ours += ["--stan", statistics_peers.stan_library(args.peers)]
    commands = {"ambigrad and Stan": ours}
    if picked(*MODELS, *RESIDUALS):
        commands["JAX"] = [*python, scripts / "statistics_jax.py", folder, args.rows, args.turns]
    if picked(LAPLACE):
        tmb = [statistics_peers.SOURCES / "tmb/laplace.R", statistics_peers.tmb_library(args.peers)]
        commands["TMB"] = ["Rscript", *tmb, folder / "laplace.json", args.turns]
    lines = launch.take_turns(commands, args.cores, args.passes)
    launch.save(args.save, lines)
    return lines


def difference(line: Line, reference: Line) -> float:
    """The largest relative difference of the value or of an entry of the gradient. An entry that
    has cancelled to less than a hundredth of the largest counts as being that large."""
    (value, *gradient), (true_value, *true) = line["results"], reference["results"]
    floor = max(map(abs, true)) / 100
    entries = (abs(x - y) / max(abs(y), floor) for x, y in zip(gradient, true, strict=True))
    return max(abs(value / true_value - 1), *entries)


def name_of(peer: Line) -> str:
    """Stan may have several programs for a row."""
    return str(peer["peer"].split()[0])


def at_equal_accuracy(lines: list[Line], faults: list[str]) -> list[Line]:
    """Of the ODE's tolerances, keeps the loosest from which on we are as accurate as Stan."""
    ode = [line for line in lines if line["row"] == ODE]
    if not ode:
        return lines
    exact = next(line for line in lines if line["row"] == EXACT_ODE)
    stan = next(line for line in ode if name_of(line) == "Stan")
    chosen = None
    for line in sorted((x for x in ode if x is not stan), key=lambda x: x["tolerance"]):
        if not difference(line, exact) <= difference(stan, exact):
            break
        chosen = line
    others = [line for line in lines if line["row"] not in (ODE, EXACT_ODE)]
    if not chosen:
        faults.append(f"{ODE}: no tolerance makes it as accurate as Stan")
        return others
    print(
        f"{ODE}: Stan's error is {difference(stan, exact):.1e}, and ours"
        f" {difference(chosen, exact):.1e} at a tolerance of {chosen['tolerance']:.0e}.\n"
    )
    return [*others, stan, {**chosen, "peer": COMPILED}]


def report_rows(lines: list[Line], faults: list[str]) -> dict[str, float]:
    """Prints the table, and gives each row's speed over its fastest peer's."""
    table, ratios = [], {}
    for ours in (line for line in lines if line["peer"] == COMPILED):
        row = ours["row"]
        peers = [line for line in lines if line["row"] == row and line is not ours]
        differences = [difference(ours, peer) for peer in peers]
        for peer, found in zip(peers, differences, strict=True):
            if row != ODE and not found <= TOLERANCES.get((row, name_of(peer)), TOLERANCE):
                faults.append(f"{row}: differs from {peer['peer']} by {found:.1e}")
        ratios[row] = min(peer["seconds"] for peer in peers) / ours["seconds"]
        seconds = [
            min((peer["seconds"] for peer in peers if name_of(peer) == name), default=None)
            for name in ("Stan", "JAX", "TMB")
        ]
        cells = map(microseconds, [*seconds, ours["seconds"]])
        table.append([row, *cells, times(ratios[row]), f"{min(differences):.0e}"])
    print("Microseconds for a value and its gradient, and the difference from the nearest peer.\n")
    print_table(["row", "Stan", "JAX", "TMB", "ambigrad", "speed-up", "difference"], table)
    return ratios


def report_targets(ratios: dict[str, float], share: float) -> None:
    figures: list[tuple[str, float, float]] = [
        (row, ratios[row], target) for row, target in ROW_TARGETS.items() if row in ratios
    ]
    for what, rows, target in (
        ("all models", MODELS, ALL_MODELS_TARGET),
        ("scans", SCANS, SCANS_TARGET),
    ):
        if ratios.keys() >= set(rows):
            mean = geometric_mean(ratios[row] for row in rows)
            figures.append((f"{what}, geometric mean", mean, target))
    if models := [row for row in MODELS if row in ratios]:
        slowest = min(models, key=ratios.__getitem__)
        figures.append((f"the slowest model, {slowest}", ratios[slowest], EACH_MODEL_TARGET))
    print_targets([at_least(what, x, round(share * target, 2)) for what, x, target in figures])


def main() -> int:
    parser = launch.argument_parser(__doc__, "statistics", cores=1)
    parser.add_argument("--turns", type=int, default=10, help="of 10 ms, for each side and pass")
    parser.add_argument("--data", help="a folder with posteriordb's data sets; default: drawn data")
    args = parser.parse_args()

    lines = launch.load(args.load) if args.load else measure(args)
    faults = [f"{line['row']}: {line['error']}" for line in lines if "error" in line]
    failed = {line["row"] for line in lines if "error" in line}
    lines = at_equal_accuracy([line for line in lines if line["row"] not in failed], faults)
    if ratios := report_rows(lines, faults):
        report_targets(ratios, 1 if any(line.get("isa") == "avx512" for line in lines) else 2 / 3)
    for fault in faults:
        print(f"FAULT {fault}")
    return int(bool(faults) or not ratios)


if __name__ == "__main__":
    sys.exit(main())
