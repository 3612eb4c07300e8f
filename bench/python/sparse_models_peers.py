#!/usr/bin/env python3
"""Fill a folder with the grids and the peers of bench/sparse_models.

Each grid is a folder of .npy files (see grids.py), and each peer a library, MODEL/RESULT.so.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import casadi as ca
import numpy as np
from ceres_peers import build_ceres
from control_models import Symbol, function
from control_peers import build, source_of
from grids import Tables, draw_case, grid_of, read_case

TIMED_CASE, SMALL_CASE = "case2869_pegase", "case118_ieee"
CERES_SOURCE = Path(__file__).parents[1] / "sparse_models" / "ceres.cpp"


def power_flow(grid: Tables) -> tuple[Symbol, Symbol, Symbol]:
    """The unknowns, the cost and the constraints, in MX: SX would write out each line's code."""
    buses, generators = grid["loads"].shape[1], len(grid["generator_bus"])
    sizes = [buses, buses, generators, generators]
    x = ca.MX.sym("x", sum(sizes))
    angle, voltage, active, reactive = ca.vertsplit(x, np.cumsum([0, *sizes]).tolist())
    start, end, at = (grid[name].tolist() for name in ("from", "to", "generator_bus"))
    g_ff, b_ff, g_ft, b_ft, g_tf, b_tf, g_tt, b_tt = map(ca.DM, grid["admittances"])
    d, vf, vt = angle[start] - angle[end], voltage[start], voltage[end]
    c, s = vf * vt * ca.cos(d), vf * vt * ca.sin(d)
    pf, qf = g_ff * vf**2 + g_ft * c + b_ft * s, g_ft * s - b_ft * c - b_ff * vf**2
    pt, qt = g_tt * vt**2 + g_tf * c - b_tf * s, -g_tf * s - b_tf * c - b_tt * vt**2
    at_start, at_end, at_generator = (
        ca.DM.triplet(bus, range(len(bus)), ca.DM.ones(len(bus)), buses, len(bus))
        for bus in (start, end, at)
    )
    p_demand, q_demand, g_shunt, b_shunt = grid["loads"]
    p = p_demand + g_shunt * voltage**2 + at_start @ pf + at_end @ pt - at_generator @ active
    q = q_demand - b_shunt * voltage**2 + at_start @ qf + at_end @ qt - at_generator @ reactive
    quadratic, linear, fixed = grid["prices"]
    cost = ca.sum1(fixed + active * (linear + quadratic * active))
    return x, cost, ca.vertcat(p, q, pf**2 + qf**2, pt**2 + qt**2, d)


def jacobian(grid: Tables) -> ca.Function:
    x, _, constraints = power_flow(grid)
    return function([x], [ca.jacobian(constraints, x).T])


def hessian(grid: Tables) -> ca.Function:
    x, cost, constraints = power_flow(grid)
    sigma, multipliers = ca.MX.sym("sigma"), ca.MX.sym("multipliers", constraints.numel())
    whole = ca.hessian(sigma * cost + ca.dot(multipliers, constraints), x)[0]
    return function([x, sigma, multipliers], [ca.triu(whole)])


def save(grid: Tables, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in grid.items():
        np.save(folder / f"{name}.npy", table)


def is_picked(pattern: str, row: str) -> bool:
    return any(re.search(pattern, name) for name in (row, f"{row}/traced"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression")
    parser.add_argument("--pglib", type=Path, help="holds pglib-opf's cases; else a grid is drawn")
    args = parser.parse_args()
    grid = grid_of(read_case(args.pglib, TIMED_CASE) if args.pglib else draw_case())
    save(grid, args.folder / "power_flow" / TIMED_CASE)
    if args.pglib:
        save(grid_of(read_case(args.pglib, SMALL_CASE)), args.folder / "power_flow" / SMALL_CASE)
    for row, make in {"power_flow/jacobian": jacobian, "power_flow/hessian": hessian}.items():
        if is_picked(args.rows, row):
            build(source_of(make(grid)), args.folder / row)
    if is_picked(args.rows, "bundle/jacobian"):
        build_ceres(CERES_SOURCE, args.folder / "bundle" / "jacobian.so")


if __name__ == "__main__":
    main()
