#!/usr/bin/env python3
"""Repeat in one peer the rows FAMILY.OP that build/bench/ops printed, read from standard input.

    math_peers.py torch|jax FOLDER

FOLDER has the saved operands. A peer's table gives each op as a function of the operands and,
by keyword, the attributes, which returns the one result that the row times. An op that is missing
from the table is one that the peer lacks.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import function_rows
import matrix_rows
import numpy as np
from fingerprint import as_numpy, fingerprint
from run import Call, measure
from workloads import uniform

BUDGET = 0.02


def cotangent(like: np.ndarray) -> np.ndarray:
    if like.dtype.kind != "c":
        return uniform(200, like.shape, -1, 1).astype(like.dtype)
    return (uniform(200, (*like.shape, 2), -1, 1) @ [1, 1j]).astype(like.dtype)


def torch_call(f: Callable, arrays: list[np.ndarray], wrt: list[int]) -> Call:
    import torch

    xs = [torch.from_numpy(x).requires_grad_(k in wrt) for k, x in enumerate(arrays)]
    if not wrt:
        return lambda: [f(*xs)]
    seed = torch.from_numpy(np.asarray(cotangent(f(*xs).detach().resolve_conj().numpy())))
    leaves = [xs[k] for k in wrt]
    return lambda: list(torch.autograd.grad(f(*xs), leaves, seed))


def jax_call(f: Callable, arrays: list[np.ndarray], wrt: list[int]) -> Call:
    import jax

    def value_and_gradients(xs: list[Any], seed: Any) -> list[Any]:
        def of_varying(*varying: Any) -> Any:
            moved = dict(zip(wrt, varying, strict=True))
            return f(*(moved.get(k, x) for k, x in enumerate(xs)))

        value, pull = jax.vjp(of_varying, *(xs[k] for k in wrt))
        return [value, *pull(seed)]

    xs, value = jax.device_put(arrays), jax.jit(f)
    if not wrt:
        return lambda: [value(*xs).block_until_ready()]
    # JAX's complex cotangents and gradients are the conjugates of ours.
    like = jax.eval_shape(f, *xs)
    seed = jax.device_put(cotangent(np.empty(like.shape, like.dtype)).conj())
    both = jax.jit(value_and_gradients)
    return lambda: jax.block_until_ready(both(xs, seed))[1:]


def gradient_fingerprint(peer: str, op: str, gradients: list[Any]) -> dict[str, float]:
    arrays = (matrix_rows.in_our_convention(op, as_numpy(x)) for x in gradients)
    return fingerprint(x.conj() if peer == "jax" else x for x in arrays)


def main() -> None:
    peer, folder = sys.argv[1], Path(sys.argv[2])
    if peer == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        ops, make_call = function_rows.jax_ops() | matrix_rows.jax_ops(), jax_call
    else:
        ops, make_call = function_rows.torch_ops() | matrix_rows.torch_ops(), torch_call
    for line in map(json.loads, sys.stdin):
        attributes = line["step"]
        op, operands = attributes.pop("op"), attributes.pop("args")
        if op not in ops:
            continue
        arrays = [np.load(folder / f"{line['stem']}-{k}.npy") for k in operands]
        wrt = line["wrt"] if "/vjp/" in line["row"] else []
        try:
            call = make_call(partial(ops[op], **attributes), arrays, wrt)
            result = measure(
                call, BUDGET, partial(gradient_fingerprint, peer, op) if wrt else fingerprint
            )
        except (RuntimeError, NotImplementedError, ValueError) as error:
            result = {"error": f"{type(error).__name__}: {error}"[:200]}
        print(json.dumps({"row": line["row"], "peer": peer, **result}), flush=True)


if __name__ == "__main__":
    main()
