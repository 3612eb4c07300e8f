#!/usr/bin/env python3
"""Time the sparse derivatives alone, and the products for solvers beside JAX."""

from __future__ import annotations

import sys

from report import COMPILED, Row
from suite import Suite, compare
from tables import at_most

PEERS = {"jax": "JAX jit"}


def brusselator_targets(rows: dict[str, Row]) -> list[list[str]]:
    names = [f"brusselator/{mode}/large" for mode in ("value", "sparse_jacobian")]
    if not all(name in rows for name in names):
        return []
    value, jacobian = (rows[name].lines[COMPILED] for name in names)
    cost, set_up = (
        jacobian["seconds"] / value["seconds"],
        jacobian["set_up"] + jacobian["first_call"],
    )
    return [
        at_most("the large brusselator's Jacobian against its value", cost, 25),
        at_most("its set-up and first call", set_up, 2, " s"),
    ]


if __name__ == "__main__":
    sys.exit(compare(Suite("sparse", "sparse_peers.py", PEERS, brusselator_targets), __doc__))
