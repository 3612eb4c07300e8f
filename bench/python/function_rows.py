"""The peers' side of ops/function_rows.c, in the form that math_peers.py describes."""

from __future__ import annotations

from collections.abc import Callable


def torch_ops() -> dict[str, Callable]:
    return {"argmax": lambda x, axis: x.argmax(axis), "cumsum": lambda x, axis: x.cumsum(axis)}


def jax_ops() -> dict[str, Callable]:
    return {"argmax": lambda x, axis: x.argmax(axis), "cumsum": lambda x, axis: x.cumsum(axis)}
