"""What the programs of bench/networks have in common in JAX and in PyTorch."""

from __future__ import annotations

from typing import Any

import numpy as np
from workloads import Array

STRIDES = 1, 1, 2, 1, 2, 1  # of the ResNet's blocks
NEVER = -1e30
BLUR = 0.05
CORNERS = np.array([[k >> 2, k >> 1 & 1, k & 1] for k in range(8)])
# Only their low bits reach a row of a table, so the peers may hash in 32 bits.
PRIMES = np.array([1, 2654435761, 805459861]) % 2**14


def spread(u: Array, padded: Array, rate: Array) -> Array:
    """A step of the heat equation in three dimensions."""
    p, c = padded, slice(1, -1)
    around = p[:-2, c, c] + p[2:, c, c] + p[c, :-2, c] + p[c, 2:, c] + p[c, c, :-2] + p[c, c, 2:]
    return u + rate * (around - 6 * u)


def solid_energy(xp: Any, v: dict[str, Array], by_matmul: bool) -> Array:
    """The determinant is written out, and the product too unless `by_matmul`."""
    corners, inverse = v["model.places"][v["elements"]], v["rest_inverse"]
    edges = corners[:, 1:] - corners[:, :1]
    f = inverse @ edges if by_matmul else (inverse[..., None] * edges[:, None]).sum(2)
    swelling = xp.log((f[:, 0] * xp.linalg.cross(f[:, 1], f[:, 2])).sum(1))
    density = ((f * f).sum((1, 2)) - 3) / 2 - swelling + 2 * swelling**2
    return (v["volume"] * v["model.stiffness"] * density).sum()
