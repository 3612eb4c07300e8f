#!/usr/bin/env python3
"""Time one peer on the workloads; print a JSON line a row.

    run.py jax|torch|torch-compile [REGEX] [--scale X]

A row is WORKLOAD/MODE/SIZE. `seconds` is the median call after warm-up, and `norm` and
`projection` are the derivative's fingerprint. Every call also returns the
function's value, except in the jacobian and hessian rows. Where a peer has several
idioms for a row, each is timed and the fastest counts. --scale multiplies each
workload's first size, for shapes that nobody tuned to.
"""

from __future__ import annotations

import argparse
import importlib
import json
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from fingerprint import fingerprint
from workloads import TABLE, Array, Problem

COMMON = "sum mean square sqrt exp log sin cos tanh roll stack swapaxes".split()
Call = Callable[[], list[Any]]  # returns the derivative's tensors


class Jax:
    def __init__(self) -> None:
        import jax
        import jax.numpy as jnp

        jax.config.update("jax_enable_x64", True)
        self.jax = jax

        def laplacian(f: Callable, x: Array) -> Array:
            def second(axis: int) -> Array:
                along = jnp.zeros_like(x).at[:, axis].set(1)
                return jax.jvp(lambda y: jax.jvp(f, (y,), (along,))[1], (x,), (along,))[1]

            return second(0) + second(1)

        def max_pool2(x: Array) -> Array:
            n, c, h, w = x.shape
            return x.reshape(n, c, h // 2, 2, w // 2, 2).max((3, 5))

        self.xp = SimpleNamespace(
            **{name: getattr(jnp, name) for name in COMMON},
            **{n: getattr(jax.nn, n) for n in ("relu", "sigmoid", "softplus", "mish", "softmax")},
            erf=jax.scipy.special.erf,
            gelu=lambda x: jax.nn.gelu(x, approximate=False),
            layer_norm=lambda x: jax.nn.standardize(x, epsilon=1e-5),
            cross_entropy=lambda z, y: (
                -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1).mean()
            ),
            conv3x3=lambda x, k, b: jax.lax.conv(x, k, (1, 1), "SAME") + b[:, None, None],
            max_pool2=max_pool2,
            laplacian=laplacian,
            fold=lambda step, s, xs: jax.lax.scan(lambda s, x: (step(s, x), None), s, xs)[0],
        )

    def idioms(self, fn: Callable, mode: str, *arrays: list[np.ndarray]) -> Iterator[Call]:
        jax = self.jax
        both = jax.value_and_grad(fn)

        def hvp(p: list[Array], d: list[Array], t: list[Array]) -> tuple:
            (value, _), (_, product) = jax.jvp(lambda p: both(p, d), (p,), (t,))
            return value, product

        forms: dict[str, list[Callable]] = {
            "value": [lambda p, d, t: (None, fn(p, d))],
            "grad": [lambda p, d, t: both(p, d)],
            "jvp": [lambda p, d, t: jax.jvp(lambda p: fn(p, d), (p,), (t,))],
            "hvp": [hvp],
            "hessian": [lambda p, d, t: (None, jax.hessian(fn)(p, d))],
            "jacobian": [
                lambda p, d, t: (None, jax.jacfwd(fn)(p, d)),
                lambda p, d, t: (None, jax.jacrev(fn)(p, d)),
            ],
        }
        args = jax.device_put(arrays)

        def wait_for(compiled: Callable) -> list[Array]:
            return jax.block_until_ready(jax.tree.leaves(compiled(*args)[1]))

        for form in forms[mode]:
            yield partial(wait_for, jax.jit(form))


class Torch:
    def __init__(self, compiled: bool) -> None:
        import torch
        import torch.nn.functional as F

        self.torch, self.compiled = torch, compiled

        def laplacian(f: Callable, x: Array) -> Array:
            slope = torch.func.grad(lambda y: f(y).sum())
            _, pull = torch.func.vjp(slope, x)
            eye = torch.eye(2, dtype=x.dtype)
            return sum(pull(eye[k].expand_as(x))[0][:, k] for k in range(2))

        def fold(step: Callable, state: Any, xs: Array) -> Any:
            for x in xs.unbind():
                state = step(state, x)
            return state

        self.xp = SimpleNamespace(
            **{name: getattr(torch, name) for name in [*COMMON, "erf", "sigmoid"]},
            **{n: getattr(F, n) for n in ("relu", "gelu", "softplus", "mish", "cross_entropy")},
            softmax=lambda x: F.softmax(x, -1),
            layer_norm=lambda x: F.layer_norm(x, x.shape[-1:]),
            conv3x3=lambda x, k, b: F.conv2d(x, k, b, padding=1),
            max_pool2=lambda x: F.max_pool2d(x, 2),
            laplacian=laplacian,
            fold=fold,
        )

    def idioms(self, fn: Callable, mode: str, *arrays: list[np.ndarray]) -> Iterator[Call]:
        torch, func = self.torch, self.torch.func
        p, d, t = ([torch.from_numpy(a) for a in group] for group in arrays)

        def hvp(p: list[Array], d: list[Array], t: list[Array]) -> tuple:
            (_, value), (product, _) = func.jvp(lambda p: func.grad_and_value(fn)(p, d), (p,), (t,))
            return product, value

        def hvp_by_two_pullbacks(p: list[Array], d: list[Array], t: list[Array]) -> tuple:
            _, pull, value = func.vjp(lambda p: func.grad_and_value(fn)(p, d), p, has_aux=True)
            return pull(t)[0], value

        def jvp(p: list[Array], d: list[Array], t: list[Array]) -> tuple:
            value, slope = func.jvp(lambda p: fn(p, d), (p,), (t,))
            return [slope], value

        form = {
            "grad": lambda p, d, t: func.grad_and_value(fn)(p, d),
            "jvp": jvp,
            "hvp": hvp_by_two_pullbacks if self.compiled else hvp,
            "hessian": lambda p, d, t: (func.hessian(fn)(p, d)[0], None),
            "jacobian": lambda p, d, t: (func.jacrev(fn)(p, d), None),
        }[mode]
        if self.compiled:
            from torch.fx.experimental.proxy_tensor import make_fx

            torch.compiler.reset()
            graph = make_fx(form)(p, d, t)
            if len(graph.graph.nodes) > 5000:  # an unrolled loop: compiling it takes hours
                return
            form = torch.compile(graph, dynamic=False)
        yield lambda: form(p, d, t)[0]
        if not self.compiled and mode in ("grad", "hvp"):
            leaves = [x.clone().requires_grad_() for x in p]

            def taped() -> list[Array]:
                grads = torch.autograd.grad(fn(leaves, d), leaves, create_graph=mode == "hvp")
                return grads if mode == "grad" else torch.autograd.grad(grads, leaves, t)

            yield taped


def measure(
    call: Callable, budget: float = 0.2, describe: Callable = fingerprint
) -> dict[str, Any]:
    """As support/timing.c does it. `describe` makes further fields of the first call's results."""
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    fields = describe(result)
    del result
    call()
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), "first_call": first, **fields}


def arrays(problem: Problem, dtype: str) -> list[list[np.ndarray]]:
    groups = problem.params, problem.data, problem.tangents()
    return [[a.astype(dtype) if a.dtype.kind == "f" else a for a in group] for group in groups]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["jax", "torch", "torch-compile"])
    parser.add_argument("rows", nargs="?", default="")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--programs", action="store_true", help="those of programs.py (JAX only)")
    args = parser.parse_args()
    table = importlib.import_module("programs").TABLE if args.programs else TABLE
    peer = Jax() if args.peer == "jax" else Torch(args.peer == "torch-compile")
    for workload, dtype, small, large, modes in table:
        for size, (first, *rest) in (("small", small), ("large", large)):
            for mode in modes:
                row = f"{workload.__name__}/{mode}/{size}"
                if not re.search(args.rows, row):
                    continue
                problem = workload(peer.xp, max(1, int(first * args.scale)), *rest)
                try:
                    calls = peer.idioms(problem.fn, mode, *arrays(problem, dtype))
                    skipped: dict[str, Any] = {"error": "too large to compile"}
                    best = min(map(measure, calls), key=lambda m: m["seconds"], default=skipped)
                except Exception as error:  # a peer that cannot run a row is a result too
                    best = {"error": f"{type(error).__name__}: {error}"[:200]}
                print(json.dumps({"row": row, "peer": args.peer, **best}), flush=True)


if __name__ == "__main__":
    main()
