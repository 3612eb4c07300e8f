"""Two numbers by which sides compare their results, as in support/fingerprint.h."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
from workloads import Array, uniform

DIRECTION_STREAM = 300


def as_numpy(x: Array) -> np.ndarray:
    return x.numpy(force=True) if hasattr(x, "numpy") else np.asarray(x)


@cache
def direction(count: int) -> np.ndarray:
    return uniform(DIRECTION_STREAM, (count,), -1, 1)


def fingerprint(results: Iterable[Array]) -> dict[str, float]:
    lines = [as_numpy(x).ravel() for x in results]
    reals = [x.view(x.real.dtype) if x.dtype.kind == "c" else x for x in lines]
    numbers = np.concatenate([np.empty(0), *reals])
    along = direction(1 << numbers.size.bit_length())[: numbers.size]
    return {
        "norm": float(np.square(numbers).sum()) ** 0.5,
        "projection": float((numbers * along).sum()),
    }
