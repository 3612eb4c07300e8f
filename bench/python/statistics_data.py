#!/usr/bin/env python3
"""Write the inputs of bench/statistics: FOLDER/ROW.json for the peers, FOLDER/ROW/FIELD.npy for C.

The models' data derive from eleven data sets of posteriordb (stan-dev/posteriordb), read from the
JSON files in SOURCE. Without SOURCE, data sets of the same sizes are drawn.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

Fields = dict[str, Any]

SURVEY = ["real_ideo", "race_adj", "age_discrete", "educ1", "gender", "income"]
# Stan counts from 1, and C from 0.
INDICES = {"county_idx", "ii", "jj", "node1", "node2"}
rng = np.random.default_rng(1)


def drawn_radon(rows: int, counties: int) -> Fields:
    county = np.sort(rng.integers(counties, size=rows))
    floor, uranium = rng.binomial(1, 0.2, rows), rng.normal(0, 0.4, counties)[county]
    level = rng.normal(1.2 - 0.6 * floor + 0.7 * uranium, 0.9)
    fields = {"county_idx": county + 1, "floor_measure": floor, "log_uppm": uranium}
    return {"N": rows, "J": counties, "log_radon": level, **fields}


def drawn_map(regions: int, borders: int) -> Fields:
    """Regions on a triangular lattice, of whose borders some are left out."""
    width = round(regions**0.5)
    first = np.tile(np.arange(regions), 3)
    step = np.repeat([1, width, width + 1], regions)
    inside = (first + step < regions) & ((step == width) | (first % width < width - 1))
    kept = rng.choice(np.flatnonzero(inside), borders, replace=False)
    kept = kept[np.argsort(first[kept], kind="stable")]
    exposure = rng.lognormal(8, 0.6, regions)
    counts = rng.poisson(exposure * rng.lognormal(-6.6, 0.9, regions))
    edges = {"N_edges": borders, "node1": first[kept] + 1, "node2": (first + step)[kept] + 1}
    return {"N": regions, "y": counts, "E": exposure, "scaling_factor": 0.7, **edges}


def drawn_sets() -> dict[str, Fields]:
    item, person = np.indices((32, 600)).reshape(2, -1) + 1
    years = np.arange(1, 21)
    cycle = np.c_[30 * np.exp(np.sin(0.65 * years)), 12 * np.exp(-np.cos(0.65 * years))]
    answers = {name: rng.integers(1, 8, 476) for name in [*SURVEY, "partyid7"]}
    pelts = {"y_init": [30, 4], "y": cycle * rng.lognormal(0, 0.25, cycle.shape)}
    correct = rng.integers(2, size=len(item))
    return {
        "eight_schools": {"J": 8, "y": rng.normal(8, 12, 8), "sigma": rng.uniform(9, 18, 8)},
        "garch": {"T": 200, "y": rng.normal(5, 2, 200), "sigma1": 0.5},
        "gp_pois_regr": {"N": 11, "x": np.linspace(-10, 10, 11), "y": rng.normal(3, 1, 11)},
        "hmm_example": {"N": 100, "y": rng.normal(rng.choice([3, 9], 100), 1)},
        "hudson_lynx_hare": {"N": 20, "ts": years, **pelts},
        "nes2000": {"N": 476, **answers},
        "radon_all": drawn_radon(12573, 386),
        "radon_mn": drawn_radon(919, 85),
        "rstan_downloads": {"y": np.cumsum(rng.normal(size=1169))},
        "sat": {"I": 32, "J": 600, "N": len(item), "ii": item, "jj": person, "y": correct},
        "traffic_accident_nyc": drawn_map(1921, 5461),
    }


def read_sets(folder: Path) -> dict[str, Fields]:
    texts = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    return {name: {k: np.array(v) for k, v in fields.items()} for name, fields in texts.items()}


def standardised(x: Any) -> Any:
    return (x - x.mean(0)) / x.std(0)


def censored(radon: Fields, y: Any, seen: Any) -> Fields:
    x = np.c_[radon["floor_measure"], radon["log_uppm"]]
    return {"N": seen.sum(), "M": (~seen).sum(), "X": x[seen], "Xc": x[~seen], "y": y[seen]}


def around(centre: Any, fields: Fields, spread: float = 0.3) -> Fields:
    """Adds two points near `centre`, as "q". Densities are compared by their difference there."""
    return {**fields, "q": centre + spread * rng.standard_normal((2, len(centre)))}


def regressions(sets: dict[str, Fields]) -> dict[str, Fields]:
    nyc, nes = sets["traffic_accident_nyc"], sets["nes2000"]
    degree = np.bincount(np.r_[nyc["node1"], nyc["node2"]] - 1, minlength=nyc["N"])
    traffic = standardised(np.c_[np.log(nyc["E"]), degree])
    survey, party = standardised(np.stack([nes[k] for k in SURVEY], 1)), nes["partyid7"]
    log_level, level = sets["radon_all"]["log_radon"], np.exp(sets["radon_mn"]["log_radon"])
    ordered = {"N": nes["N"], "K": 6, "C": 7, "X": survey, "y": party}
    joint = {"N": nes["N"], "K": 7, "Y": np.c_[survey, standardised(party)]}
    saturated = {**censored(sets["radon_mn"], level, level < 8), "U": 8.0}
    return {
        "negbin": around([2, 0, 0, 0], {"N": nyc["N"], "K": 2, "X": traffic, "y": nyc["y"]}),
        "ordered": around([0] * 6 + [-2] + [-0.3] * 5, ordered),
        "lkj": around([0] * 35, joint),
        "tobit": around([0.8, 0, 0, 0], censored(sets["radon_all"], log_level, log_level > 0)),
        "gamma_cens": around([1.4, 0, 0, 0.6], saturated),
    }


def rows_of(sets: dict[str, Fields]) -> dict[str, Fields]:
    nyc = sets["traffic_accident_nyc"]
    rates = np.log([0.55, 0.028, 0.8, 0.024, 33, 6, 0.25, 0.25])
    lotka = around(rates, sets["hudson_lynx_hare"], 0.05)
    rows = {
        "schools": around([0] * 10, sets["eight_schools"]),
        "irt": around([0] * 669, sets["sat"]),
        "garch": around([5, 0, 0, 0], sets["garch"]),
        "hmm": around([0, 0, 1, 1.8], sets["hmm_example"]),
        "gp11": around([1.8, 0.5, 0], sets["gp_pois_regr"]),
        "bym2": around([-6] + [0] * (2 + 2 * int(nyc["N"])), nyc),
        "lotka": lotka,
        "lotka_ode": {**lotka, "tolerance": 1e-6},
        "lotka_exact": {**lotka, "tolerance": 1e-13},
        "laplace": {**nyc, "q": [[-6.6, 0.1, 0.2], [-6.55, 0.15, 0.3]]},
        **regressions(sets),
    }
    for name in "radon_mn", "radon_all":
        rows[name] = around([0] * (5 + 2 * int(sets[name]["J"])), sets[name])
    for n in 200, 1000:
        series = {"N": n, "x": np.arange(n), "y": standardised(sets["rstan_downloads"]["y"][:n])}
        rows[f"gp{n}"] = around([1.8, 0, -0.5], series)
    shapes = {"first": (1, 64), "hidden": (2, 64, 64), "last": (64, 1), "x": (1024, 1)}
    network = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    return {**rows, "residual4": network, "residual6": network}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("source", type=Path, nargs="?")
    args = parser.parse_args()
    for row, fields in rows_of(read_sets(args.source) if args.source else drawn_sets()).items():
        (args.folder / row).mkdir(parents=True, exist_ok=True)
        lists = {name: np.asarray(value).tolist() for name, value in fields.items()}
        (args.folder / f"{row}.json").write_text(json.dumps(lists))
        for name, value in fields.items():
            array = np.asarray(value, np.int64) - 1 if name in INDICES else np.asarray(value, float)
            np.save(args.folder / row / f"{name}.npy", array)


if __name__ == "__main__":
    main()
