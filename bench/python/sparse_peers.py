#!/usr/bin/env python3
"""Time JAX on the rows of bench/sparse.c; print a JSON line a row.

Where a peer has several idioms for a row, each is timed and the fastest counts.
"""

from __future__ import annotations

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import workloads
from run import Call, Jax, measure
from workloads import Array, uniform

MLP = (16, 8, 32, 4), (128, 784, 512, 10)
SIZES = {
    "network/gauss_newton": MLP,
    "brusselator/linearized_jvp": ((6,), (256,)),
    "network/linearized_vjp": MLP,
    "rosenbrock/hessian_diagonal": ((100,), (2000,)),
    "logistic/hessian_diagonal": ((200, 10), (5000, 100)),
    "network/laplacian": ((32, 2, 16, 1), (4096, 8, 64, 1)),
    "network/per_example_grad": (MLP[0], (64, 256, 128, 10)),
}


def directions(like: list[Array]) -> list[np.ndarray]:
    return [uniform(200 + k, x.shape, -1, 1).astype(x.dtype) for k, x in enumerate(like)]


def network_forms(peer: Jax, mode: str, sizes: tuple[int, ...]) -> tuple[list[Callable], tuple]:
    jax, xp = peer.jax, peer.xp
    points, inputs, width, outputs = sizes
    dtype = "float64" if mode == "laplacian" else "float32"
    shapes = (inputs, width), (width,), (width, width), (width,), (width, outputs)
    w = [weight.astype(dtype) for weight in workloads.weights(*shapes)]
    x = uniform(100, (points, inputs), -1, 1).astype(dtype)
    y = workloads.labels(points, outputs)

    def network(w: list[Array], x: Array) -> Array:
        return xp.tanh(xp.tanh(x @ w[0] + w[1]) @ w[2] + w[3]) @ w[4]

    def gauss_newton(w: list[Array], x: Array, y: Array, v: list[Array]) -> Array:
        scores, push = jax.linearize(lambda w: network(w, x), w)
        _, bent = jax.jvp(jax.grad(lambda z: xp.cross_entropy(z, y)), (scores,), (push(v),))
        return jax.linear_transpose(push, w)(bent)

    def twice_forward(w: list[Array], x: Array) -> Array:
        def second(unit: Array) -> Array:
            t = jax.numpy.broadcast_to(unit, x.shape)
            return jax.jvp(lambda p: jax.jvp(partial(network, w), (p,), (t,))[1], (x,), (t,))[1]

        return jax.vmap(second)(jax.numpy.eye(inputs)).sum(0)

    def traces(w: list[Array], x: Array) -> Array:
        return jax.vmap(lambda point: jax.hessian(lambda p: network(w, p)[0])(point).trace())(x)

    def loss_of_one(w: list[Array], x: Array, y: Array) -> Array:
        return xp.cross_entropy(network(w, x)[None], y[None])

    if mode == "gauss_newton":
        return [gauss_newton], (w, x, y, directions(w))
    if mode == "laplacian":
        return [twice_forward, traces], (w, x)
    if mode == "per_example_grad":
        return [jax.vmap(jax.grad(loss_of_one), (None, 0, 0))], (w, x, y)
    scores, pull = jax.vjp(lambda w: network(w, x), w)
    return [lambda pull, t: pull(t)], (pull, *directions([scores]))


def workload_forms(peer: Jax, row: str, sizes: tuple[int, ...]) -> tuple[list[Callable], tuple]:
    jax = peer.jax
    problem = getattr(workloads, row.split("/")[0])(peer.xp, *sizes)

    def fn(x: Array, data: list[Array]) -> Array:
        return problem.fn([x], data)

    def by_products(x: Array, data: list[Array]) -> Array:
        def entry(unit: Array) -> Array:
            return jax.jvp(
                lambda p: jax.jvp(lambda q: fn(q, data), (p,), (unit,))[1], (x,), (unit,)
            )[1]

        return jax.vmap(entry)(jax.numpy.eye(x.size))

    arguments = (*problem.params, problem.data)
    if row.endswith("hessian_diagonal"):
        return [by_products, lambda x, data: jax.hessian(fn)(x, data).diagonal()], arguments
    _, push = jax.linearize(lambda x: fn(x, problem.data), *problem.params)
    return [lambda push, t: push(t)], (push, *problem.tangents())


def jax_idioms(row: str, *sizes: int) -> Iterator[Call]:
    peer = Jax()
    jax, (name, mode) = peer.jax, row.split("/")
    forms, given = (
        network_forms(peer, mode, sizes) if name == "network" else workload_forms(peer, row, sizes)
    )
    return jitted(jax, forms, given)


def jitted(jax: Any, forms: list[Callable], given: tuple) -> Iterator[Call]:
    # Flat arguments spare each call the walk through a tree.
    leaves, tree = jax.tree.flatten(jax.device_put(given))

    def flat(form: Callable, *arrays: Array) -> list[Array]:
        return jax.tree.leaves(form(*jax.tree.unflatten(tree, arrays)))

    def wait_for(compiled: Callable) -> list[Array]:
        return jax.block_until_ready(compiled(*leaves))

    for form in forms:
        yield partial(wait_for, jax.jit(partial(flat, form)))


def main(table: dict[str, Any], idioms: Callable, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("peer", choices=["jax"])
    parser.add_argument("rows", nargs="?", default="")
    args = parser.parse_args()
    for name, both in table.items():
        for size, sizes in zip(("small", "large"), both, strict=True):
            row = f"{name}/{size}"
            if not re.search(args.rows, row):
                continue
            found, start = [], time.perf_counter()
            for call in idioms(name, *sizes):
                found.append({"set_up": time.perf_counter() - start} | measure(call))
                start = time.perf_counter()
            best = min(found, key=lambda line: line["seconds"])
            print(json.dumps({"row": row, "peer": args.peer, **best}), flush=True)


if __name__ == "__main__":
    main(SIZES, jax_idioms, __doc__)
