#!/usr/bin/env python3
"""Repeat in PyTorch each row that build/bench/ops printed, read from standard input."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch
import torch.autograd.forward_ad as forward
import torch.nn.functional as F
from run import Call, measure
from torch import Tensor
from workloads import uniform

BUDGET = 0.02
DTYPES = {
    "i64": torch.int64,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
# Ops that take the step's attributes in their order, under another name or after some adapting.
# All others are torch.NAME or F.NAME.
RENAMED: dict[str, Callable] = {
    "recip": torch.reciprocal,
    "cbrt": lambda x: x.pow(1 / 3),
    "exp10": lambda x: torch.pow(10, x),
    "sincos": lambda x: (x.sin(), x.cos())[1],
    "log_sigmoid": F.logsigmoid,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "hard_swish": F.hardswish,
    "hard_sigmoid": lambda x, alpha, beta: F.hardsigmoid(x),
    "affine": lambda x, scale, shift: torch.add(shift, x, alpha=scale),
    "conj": torch.conj_physical,
    "cast": lambda x, dtype: x.to(DTYPES[dtype]),
    "stop_gradient": torch.detach,
    "prod": lambda x, axes: x.prod(*axes),
    "max": torch.amax,
    "min": torch.amin,
    "norm": lambda x, axes: torch.linalg.vector_norm(x, dim=axes),
    "var": lambda x, axes, ddof: x.var(axes, correction=ddof),
    "std": lambda x, axes, ddof: x.std(axes, correction=ddof),
    "layer_norm": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "flip": lambda x, axis: x.flip(axis),
    "slice": lambda x, axis, start, stop, step: x[..., start:stop:step],
    "cat": lambda a, b, axis: torch.cat((a, b), axis),
    "stack": lambda a, b, axis: torch.stack((a, b), axis),
    "roll": lambda x, axis, shift: x.roll(shift, axis),
    "pad": lambda x, axis, before, after: F.pad(x, (before, after)),
    "gather": lambda x, index, axis: x.gather(axis, index),
    "index_select": lambda x, index, axis: x.index_select(axis, index),
    "scatter_add": lambda x, index, source, axis: x.scatter_add(axis, index, source),
    "index_add": lambda x, index, source, axis: x.index_add(axis, index, source),
    "conv2d": lambda x, k, *settings: F.conv2d(x, k, None, *settings),
    "conv_transpose2d": lambda x, k, step, pad, *_: F.conv_transpose2d(x, k, None, step, pad),
    "solve": torch.linalg.solve,
    "solve_triangular": lambda a, b, lower: torch.linalg.solve_triangular(a, b, upper=not lower),
    "cholesky": torch.linalg.cholesky,
    "logdet": lambda a: torch.linalg.slogdet(a).logabsdet,
}


@lru_cache(maxsize=32)
def drawn(stream: int, dtype: torch.dtype, shape: tuple, low: float, high: float) -> Tensor:
    x = torch.from_numpy(uniform(stream, (*shape, 2) if dtype.is_complex else shape, low, high))
    if dtype == torch.bool:
        return x > 0
    return (torch.view_as_complex(x) if dtype.is_complex else x).to(dtype)


def operand(stream: int, description: list[Any]) -> Tensor:
    dtype, shape, low, high, definite, view = description
    x = drawn(stream, DTYPES.get(dtype, torch.bool), tuple(shape), low, high)
    if definite:
        x = (x + x.mT + 2 * shape[-1] * torch.eye(shape[-1], dtype=x.dtype)).contiguous()
    views: dict[str, Callable[[], Tensor]] = {
        "": lambda: x,
        "stepped": lambda: torch.cat((x, x), -1)[..., ::2].copy_(x),
        "column-major": lambda: x.mT.contiguous().mT,
        "repeated": lambda: x[:1].expand(shape),
        "row": lambda: x[0],
    }
    return views[view]()


def direction(k: int, like: Tensor) -> Tensor:
    return drawn(200 + k, like.dtype, tuple(like.shape), -1, 1)


def jvp(f: Callable, xs: list[Tensor], tangents: dict[int, Tensor]) -> list[Tensor]:
    with forward.dual_level():
        duals = (
            forward.make_dual(x, tangents[k]) if k in tangents else x for k, x in enumerate(xs)
        )
        tangent = forward.unpack_dual(f(*duals)).tangent
    return [] if tangent is None else [tangent]


def row_call(line: dict[str, Any]) -> Call:
    op, _, *attributes = line["step"].values()
    function = RENAMED.get(op) or getattr(torch, op, None) or getattr(F, op)
    xs = [operand(k, description) for k, description in enumerate(line["operands"])]
    varying = [k for k, x in enumerate(xs) if x.is_floating_point() or x.is_complex()]

    def f(*operands: Tensor) -> Tensor:
        return function(*operands, *attributes)

    mode = line["row"].split("/")[1]
    if mode == "value":
        return lambda: [function(*xs, *attributes)]
    if mode == "jvp":
        # A dual cannot be made of a tensor that repeats its elements; torch.func copies it too.
        xs = [x.contiguous() if 0 in x.stride() else x for x in xs]
        return partial(jvp, f, xs, {k: direction(i, xs[k]) for i, k in enumerate(varying)})
    xs = [x.detach().requires_grad_(k in varying) for k, x in enumerate(xs)]
    leaves, y = [xs[k] for k in varying], f(*xs)
    cotangent = direction(0, y)
    if not y.requires_grad:
        return lambda: [torch.zeros_like(f(*xs))]
    return lambda: list(torch.autograd.grad(f(*xs), leaves, cotangent))


def main() -> None:
    for line in map(json.loads, sys.stdin):
        try:
            result = measure(row_call(line), BUDGET)
        except (RuntimeError, NotImplementedError) as error:
            result = {"error": f"{type(error).__name__}: {error}"[:200]}
        print(json.dumps({"row": line["row"], "peer": "torch", **result}), flush=True)


if __name__ == "__main__":
    main()
