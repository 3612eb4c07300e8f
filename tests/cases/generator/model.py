"""What a case is, its type rules, and an interpreter that runs it on either peer."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a NumPy, PyTorch or JAX array
Step = dict[str, Any]
Shape = tuple[int, ...]

STORAGE = {"bool": "?", "i64": "i8", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}
WIDE = {"bool": "bool", "i64": "i64", "f32": "f64", "f64": "f64", "c64": "c128", "c128": "c128"}
REAL_PART = {"c64": "f32", "c128": "f64"}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
KINK_AT_ZERO = ("abs", "sign", "relu", "leaky_relu", "elu", "celu", "selu", "softsign")
KINK_MARGIN = 2e-3
# The position of the operand that is an index or a mask, and so takes no part in promotion.
SELECTOR = {"where": 0} | dict.fromkeys(
    ("masked_fill", "cross_entropy", "gather", "index_select", "scatter_add", "index_add"), 1
)
FLOAT_MATH = ("div", "mean", "var", "sqrt", "exp", "log", "sin", "tanh", "sigmoid", "hypot")


@dataclass
class Case:
    """A program and its inputs, held as the short decimals that are written out."""

    name: str
    dtypes: list[str]
    inputs: list[np.ndarray]
    program: list[Step]
    wrt: list[int]


def step(op: str, *args: int | float, **attributes: Any) -> Step:
    """One step of a program. An int argument is a register, a float a C number."""
    operands = [{"number": a} if isinstance(a, float) else a for a in args]
    return {"op": op, "args": operands, **attributes}


def widen(data: np.ndarray, dtype: str) -> np.ndarray:
    """Round to dtype, then hold the result in double precision."""
    return np.asarray(data).astype(STORAGE[dtype]).astype(STORAGE[WIDE[dtype]])


def promote(dtypes: Sequence[str]) -> str:
    inexact = [d for d in dtypes if d not in ("bool", "i64")]
    if not inexact:
        return "i64" if "i64" in dtypes else "bool"
    double = any(d in ("f64", "c128") for d in inexact)
    if any(d in REAL_PART for d in inexact):
        return "c128" if double else "c64"
    return "f64" if double else "f32"


def step_types(current: Step, dtypes: Sequence[str]) -> tuple[str, str]:
    """The type that a step computes in, and the type of its result."""
    op = current["op"]
    args = [a for k, a in enumerate(current["args"]) if k != SELECTOR.get(op)]
    working = promote([dtypes[a] for a in args if isinstance(a, int)])
    has_number = any(isinstance(a, dict) for a in args)
    if working in ("bool", "i64") and (has_number or op in FLOAT_MATH):
        working = "f64"
    if working == "bool" and op in ("sum", "cumsum"):
        working = "i64"
    if op in COMPARISONS:
        return working, "bool"
    if op in ("argmax", "argmin"):
        return working, "i64"
    if op in ("abs", "real", "imag"):
        return working, REAL_PART.get(working, working)
    if op == "complex":
        return working, promote([working, "c64"])
    return working, current.get("dtype", working)


def register_types(case: Case) -> list[str]:
    dtypes = list(case.dtypes)
    for current in case.program:
        results = 2 if current["op"] == "sincos" else 1
        dtypes += [step_types(current, dtypes)[1]] * results
    return dtypes


def run(peer: ModuleType, case: Case, varied: Sequence[Array] = ()) -> list[Array]:
    """Every register, in double precision. `varied` replaces the inputs named in wrt."""
    registers = [peer.array(widen(x, d)) for x, d in zip(case.inputs, case.dtypes, strict=False)]
    for position, x in zip(case.wrt, varied, strict=False):
        registers[position] = x
    dtypes = register_types(case)
    for current in case.program:
        op = current["op"]
        working, result = step_types(current, dtypes)
        operands = []
        for k, arg in enumerate(current["args"]):
            if isinstance(arg, dict):
                operands.append(peer.array(widen(arg["number"], working)))
            elif k == SELECTOR.get(op):
                operands.append(registers[arg])
            else:
                operands.append(peer.cast(registers[arg], WIDE[working]))
        attributes = {k: v for k, v in current.items() if k not in ("op", "args")}
        if op == "cast":
            registers.append(peer.cast(operands[0], WIDE[result]))
        elif op == "sincos":
            registers += [peer.OPS[part](*operands) for part in ("sin", "cos")]
        else:
            registers.append(peer.OPS[op](*operands, **attributes))
    return registers


def kink_distances(current: Step, operands: list[np.ndarray]) -> np.ndarray:
    """Signed distances from the points at which the step is not smooth."""
    op, x = current["op"], operands[0]
    if op in KINK_AT_ZERO:
        return x
    if op in ("floor", "ceil"):
        return x - np.round(x)
    if op == "round":
        return x - np.floor(x) - 0.5
    if op == "hard_swish":
        return np.abs(x) - 3
    if op == "hard_sigmoid":
        return np.abs(current["alpha"] * x + current["beta"] - 0.5) - 0.5
    if op in ("maximum", "minimum", "lt", "le", "gt", "ge"):
        return x - operands[1]
    if op == "clamp":
        low, high = operands[1:]
        return np.minimum(np.abs(x - low), np.abs(np.maximum(x, low) - high))
    if op in ("max", "min", "argmax", "argmin", "max_pool2d"):
        return np.diff(np.sort(x, axis=None))
    return np.empty(0)


def clear_of_kinks(case: Case, registers: Sequence[Array]) -> bool:
    for current in case.program:
        operands = [
            np.asarray(registers[a] if isinstance(a, int) else a["number"]) for a in current["args"]
        ]
        if np.any(np.abs(kink_distances(current, operands)) < KINK_MARGIN):
            return False
    return True


def draw(
    rng: np.random.Generator, shape: Shape, low: float = -2.0, high: float = 2.0
) -> np.ndarray:
    """Distinct two-digit decimals in [low, high], none of them close to 0."""
    grid = np.arange(round(low * 100), round(high * 100) + 1)
    grid = grid[np.abs(grid) >= 10]
    count = int(np.prod(shape))
    return (rng.choice(grid, count, replace=count > grid.size) / 100).reshape(shape)
