"""The peers' side of ops/matrix_rows.c, in the form that math_peers.py describes."""

from __future__ import annotations

from collections.abc import Callable


def torch_ops() -> dict[str, Callable]:
    return {}


def jax_ops() -> dict[str, Callable]:
    return {}
