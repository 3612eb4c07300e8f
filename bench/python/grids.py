"""The data of AC optimal power flow: a case of the IEEE PES Power Grid Library, or a drawn grid."""

from __future__ import annotations

import gzip
import re
from pathlib import Path
from typing import Any

import numpy as np

Table = Any  # a NumPy array
Tables = dict[str, Table]

BASE_POWER, UNBOUNDED, REFERENCE_BUS = 100, 1e20, 3
# Those of case2869_pegase.
BUSES, GENERATORS, LINES = 2869, 510, 4582


def read_case(folder: Path, case: str) -> Tables:
    """The tables of a file in MATPOWER's format, which may be compressed."""
    path = folder / f"pglib_opf_{case}.m"
    packed = path.with_suffix(".m.gz")
    text = path.read_text() if path.exists() else gzip.decompress(packed.read_bytes()).decode()
    return {
        name: np.array([line.split(";")[0].split() for line in body.splitlines()], float)
        for name, body in re.findall(r"mpc\.(bus|gen|gencost|branch) = \[\n(.*?)\n\];", text, re.S)
    }


def draw_case() -> Tables:
    """A connected grid in which a few buses have many lines. It has no feasible flow."""
    rng = np.random.default_rng(0)
    bus, gen, price, line = (
        rng.uniform(0.5, 1.5, shape)
        for shape in ((BUSES, 13), (GENERATORS, 10), (GENERATORS, 7), (LINES, 13))
    )
    bus[:, 0], gen[:, 0] = np.arange(BUSES), rng.choice(BUSES, GENERATORS, replace=False)
    later = np.r_[1:BUSES, rng.integers(1, BUSES, LINES - BUSES + 1)]
    ends = rng.permuted(np.c_[later, rng.integers(0, later)], axis=1)
    line[:, :2] = rng.permutation(BUSES)[ends[rng.permutation(LINES)]]
    return {"bus": bus, "gen": gen, "gencost": price, "branch": line}


def grid_of(case: Tables) -> Tables:
    """The tables of a `grid` in sparse_models/model.h, in per-unit quantities and radians."""
    bus, gen, price, line = (case[name] for name in ("bus", "gen", "gencost", "branch"))
    position = {number: k for k, number in enumerate(bus[:, 0])}
    start, end, generator_bus = (
        np.array([position[number] for number in numbers])
        for numbers in (line[:, 0], line[:, 1], gen[:, 0])
    )
    # A line is a series impedance with a shunt at each end, behind a transformer.
    series = 1 / (line[:, 2] + 1j * line[:, 3])
    tap = np.where(line[:, 8] == 0, 1, line[:, 8]) * np.exp(1j * np.radians(line[:, 9]))
    own = series + 0.5j * line[:, 4]
    admittances = own / abs(tap) ** 2, -series / tap.conj(), -series / tap, own
    angle = np.where(bus[:, 1] == REFERENCE_BUS, 0, UNBOUNDED)
    power, limit = gen / BASE_POWER, (line[:, 5] / BASE_POWER) ** 2
    balanced = np.zeros(2 * len(bus))
    tables = {
        "from": start,
        "to": end,
        "generator_bus": generator_bus,
        "admittances": [part for y in admittances for part in (y.real, y.imag)],
        "loads": bus[:, 2:6].T / BASE_POWER,
        "prices": (price[:, 4:7] * [BASE_POWER**2, BASE_POWER, 1]).T,
        "unknown_bounds": [
            np.r_[-angle, bus[:, 12], power[:, 9], power[:, 4]],
            np.r_[angle, bus[:, 11], power[:, 8], power[:, 3]],
        ],
        "constraint_bounds": [
            np.r_[balanced, np.full(2 * len(line), -UNBOUNDED), np.radians(line[:, 11])],
            np.r_[balanced, limit, limit, np.radians(line[:, 12])],
        ],
    }
    return {name: np.ascontiguousarray(table) for name, table in tables.items()}
