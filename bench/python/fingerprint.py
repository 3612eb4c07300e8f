"""Two numbers by which sides compare their results, as in support/fingerprint.h."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from workloads import Array, uniform

DIRECTION_STREAM = 300


def as_numpy(x: Array) -> np.ndarray:
    return x.numpy(force=True) if hasattr(x, "numpy") else np.asarray(x)


def fingerprint(results: Iterable[Array]) -> dict[str, float]:
    lines = [as_numpy(x).ravel() for x in results]
    reals = [x.view(x.real.dtype) if x.dtype.kind == "c" else x for x in lines]
    numbers = np.concatenate([np.empty(0), *reals])
    direction = uniform(DIRECTION_STREAM, numbers.shape, -1, 1)
    return {
        "norm": float(np.square(numbers).sum()) ** 0.5,
        "projection": float((numbers * direction).sum()),
    }
