"""Write ops.jsonl, complex.jsonl, linalg.jsonl and programs.jsonl.

A figure is written only where PyTorch and JAX agree on it; whatever is dropped is printed.
"""

import argparse
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import op_cases
import peer_jax
import peer_torch
import special_cases
from model import REAL_PART, Case, draw, register_types, run, widen
from program_cases import random_program
from recipes import Recipe

Figures = dict[str, list[np.ndarray]]
Record = dict[str, Any]

PROGRAMS = 60
PROGRAM_LIMIT = 200.0  # a program with a larger figure counts as badly conditioned
AGREEMENT = 1e-12  # between the peers, relative to the largest entry of a figure


def stream(seed: int, name: str) -> np.random.Generator:
    """A generator of its own for each case, so that adding one leaves the others unchanged."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def direction(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    def part() -> np.ndarray:
        return np.round(draw(rng, shape, -1.0, 1.0), 1)

    return np.asarray(part() + 1j * part() if dtype in REAL_PART else part())


def flatten(x: np.ndarray, digits: int = 15) -> list[float]:
    """Row-major, with complex parts interleaved."""
    x = np.asarray(x)
    if x.dtype.kind in "bi":
        return x.astype(int).ravel().tolist()
    parts = np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x
    rounded = [float(f"{v:.{digits}g}") for v in parts.ravel()]
    return [int(v) if v.is_integer() else v for v in rounded]


def magnitude(arrays: Iterable[np.ndarray]) -> float:
    return float(np.max([1.0, *(np.abs(x * 1.0).max(initial=0) for x in arrays)]))


def agree(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    bound = AGREEMENT * magnitude(ours)
    return math.isfinite(bound) and all(
        a.shape == b.shape and a.dtype == b.dtype and np.all(np.abs(a * 1.0 - b * 1.0) <= bound)
        for a, b in zip(ours, theirs, strict=True)
    )


def figures(peer: ModuleType, case: Case, tangents: list[np.ndarray], w: np.ndarray) -> Figures:
    found = {"value": [np.asarray(run(peer, case)[-1])]}
    if case.wrt:
        xs = [widen(case.inputs[k], case.dtypes[k]) for k in case.wrt]
        vs = [widen(v, case.dtypes[k]) for k, v in zip(case.wrt, tangents, strict=False)]
        cotangent = widen(w, register_types(case)[-1])
        found |= peer.derivatives(lambda *at: run(peer, case, at)[-1], xs, vs, cotangent)
    return found


def tolerances(case: Case, scale: float) -> tuple[float, float, int]:
    """rtol, atol and the digits to write. atol allows for cancellation among terms of `scale`."""
    dtypes = register_types(case)
    rounded = [dtypes[k] for k in case.wrt] + dtypes[len(case.inputs) :]
    slack = 5 if len(case.program) >= 5 else 1
    rtol, atol, digits = (2e-5, 3e-6, 8) if {"f32", "c64"} & set(rounded) else (1e-10, 1e-12, 13)
    return float(f"{rtol * slack:.0e}"), float(f"{atol * slack * scale:.0e}"), digits


def record(case: Case, rng: np.random.Generator, limit: float = math.inf) -> Record | None:
    """The line for a case; None if the peers differ on its value or a figure exceeds `limit`."""
    dtype = register_types(case)[-1]
    shape = tuple(run(peer_torch, case)[-1].shape)
    tangents = [direction(rng, case.inputs[k].shape, case.dtypes[k]) for k in case.wrt]
    w = direction(rng, shape, dtype)
    ours = figures(peer_torch, case, tangents, w)
    scale = magnitude(x for parts in ours.values() for x in parts)
    if not scale <= limit:
        print(f"dropped a draw of {case.name}: a figure of size {scale:.3g}")
        return None
    theirs = figures(peer_jax, case, tangents, w)
    kept = {key: parts for key, parts in ours.items() if agree(parts, theirs[key])}
    for key in sorted(ours.keys() - kept.keys()):
        print(f"dropped {key} of {case.name}: the peers differ")
    if "value" not in kept:
        return None
    rtol, atol, digits = tolerances(case, scale)
    line: Record = {
        "name": case.name,
        "inputs": [
            {"dtype": d, "shape": list(x.shape), "data": flatten(x)}
            for x, d in zip(case.inputs, case.dtypes, strict=False)
        ],
        "program": case.program,
        "wrt": case.wrt,
    }
    if case.wrt:
        line |= {"tangents": [flatten(v) for v in tangents], "cotangent": flatten(w)}
    value = flatten(kept.pop("value")[0], digits)
    line["value"] = {"dtype": dtype, "shape": list(shape), "data": value}
    for key, parts in kept.items():
        flat = [flatten(x, digits) for x in parts]
        line[key] = flat if key in ("vjp", "hvp") else flat[0]
    return line | {"rtol": rtol, "atol": atol}


def from_recipes(seed: int, recipes: Iterable[Recipe]) -> Iterator[Record]:
    for recipe in recipes:
        rng = stream(seed, f"{recipe.label} {recipe.program}")
        if line := record(recipe.sample(rng), rng):
            yield line


def programs(seed: int) -> Iterator[Record]:
    for number in range(PROGRAMS):
        rng = stream(seed, f"program {number}")
        line = None
        while line is None:
            line = record(random_program(rng, number), rng, PROGRAM_LIMIT)
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    files = {
        "ops": from_recipes(args.seed, op_cases.recipes()),
        "complex": from_recipes(args.seed, special_cases.complex_recipes()),
        "linalg": from_recipes(args.seed, special_cases.linalg_recipes()),
        "programs": programs(args.seed),
    }
    for stem, records in files.items():
        lines = [json.dumps(line, separators=(",", ":")) + "\n" for line in records]
        (args.out / f"{stem}.jsonl").write_text("".join(lines))
        print(f"{stem}.jsonl: {len(lines)} cases", flush=True)


if __name__ == "__main__":
    main()
