#!/usr/bin/env python3
"""Time JAX on the rows of bench/solvers.c; print a JSON line a row.

Where it has several idioms for a row, each is timed and the fastest counts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from run import Call
from sparse_peers import jitted, main
from workloads import Array, uniform

jax.config.update("jax_enable_x64", True)

Forms = tuple[list[Callable], tuple]  # the idioms, and their arguments


def weighted_gradient(fs: Sequence[Callable], wrt: tuple[int, ...], *inputs: np.ndarray) -> Forms:
    def weighted(f: Callable, *arrays: Array) -> Array:
        return jnp.sum(arrays[-1] * f(*arrays[:-1]))

    weight = uniform(100, inputs[0].shape, -1, 1).astype(inputs[0].dtype)
    return [jax.value_and_grad(partial(weighted, f), wrt) for f in fs], (*inputs, weight)


def with_vjp(value: Callable, vjp: Callable) -> Callable:
    """`vjp` takes the input, the result and the cotangent."""

    def forward(x: Array) -> tuple:
        y = value(x)
        return y, (x, y)

    f = jax.custom_vjp(value)
    f.defvjp(forward, lambda saved, w: (vjp(*saved, w),))
    return f


def custom_vjp(n: int) -> Forms:
    f = with_vjp(lambda x: jnp.log1p(jnp.exp(x)), lambda x, y, w: w * jax.nn.sigmoid(x))
    return weighted_gradient([f], (0,), uniform(0, (n,), 0.5, 3))


def custom_jvp(*shape: int) -> Forms:
    def over_lengths(v: Array, x: Array) -> Array:
        return v / jnp.sqrt(jnp.sum(x * x, 1, keepdims=True))

    f = jax.custom_jvp(lambda x: over_lengths(x, x))
    f.defjvps(lambda t, y, x: over_lengths(t - y * jnp.sum(y * t, 1, keepdims=True), x))
    return weighted_gradient([f], (0,), uniform(0, shape, 0.5, 3))


def callback(code: Callable, shape: tuple[int, ...], *arrays: Array) -> Array:
    result = jax.ShapeDtypeStruct(shape, np.float64)
    return jax.pure_callback(lambda *given: code(*map(np.asarray, given)), result, *arrays)


def unary(n: int) -> Forms:
    f = with_vjp(lambda x: callback(np.cbrt, (n,), x), lambda x, y, w: w * y / (3 * x))
    return weighted_gradient([f], (0,), uniform(0, (n,), 0.5, 3))


def foreign(n: int) -> Forms:
    def length(x: np.ndarray) -> np.ndarray:
        return np.sqrt(1 + np.diff(x) ** 2).sum()

    def length_vjp(x: np.ndarray, w: np.ndarray) -> np.ndarray:
        rise = np.diff(x)
        return -np.diff(w * rise / np.sqrt(1 + rise**2), prepend=0, append=0)

    f = with_vjp(
        lambda x: callback(length, (), x), lambda x, y, w: callback(length_vjp, (n,), x, w)
    )
    return [jax.value_and_grad(lambda x: jnp.log(f(x * x)))], (uniform(0, (n,), 0.5, 3),)


def checkpoint(rows: int, width: int) -> Forms:
    def four_times(f: Callable, x: Array, w: Array) -> Array:
        for _ in range(4):
            x = f(x, w)
        return x

    block = jax.checkpoint(partial(four_times, lambda x, w: x + 0.1 * jnp.tanh(x @ w)))
    x = uniform(0, (rows, width), -1, 1).astype(np.float32)
    w = uniform(1, (width, width), -(width**-0.5), width**-0.5).astype(np.float32)
    return weighted_gradient([partial(four_times, block)], (0, 1), x, w)


def scan(steps: int, n: int) -> Forms:
    length = {1000: 40, 100_000: 400}[steps]  # as ag_scan chooses

    def pendulums(unroll: int, only_states: bool, *inputs: Array) -> Array:
        *first, drive, stiffness = inputs

        def swing(state: list[Array], push: Array) -> tuple:
            speed = state[1] + 1e-4 * (push - stiffness * jnp.sin(state[0]))
            return [state[0] + 1e-4 * speed, speed], None

        step = jax.checkpoint(swing, prevent_cse=False) if only_states else swing
        segment = jax.checkpoint(partial(jax.lax.scan, step, unroll=unroll), prevent_cse=False)
        return jax.lax.scan(segment, first, drive.reshape(-1, length))[0][1]

    idioms = [partial(pendulums, *how) for how in ((1, False), (1, True), (4, False))]
    state = [uniform(k, (n,), -1, 1) for k in range(2)]
    drive, stiffness = uniform(2, (steps,), -1, 1), uniform(3, (n,), 1, 2)
    return weighted_gradient(idioms, (0, 1, 2, 3), *state, drive, stiffness)


def settled(step: Callable, solve: Callable, guess: Array, a: Array, b: Array) -> Array:
    def iterate(_: Callable, x: Array) -> Array:
        return jax.lax.fori_loop(0, 40, lambda _, x: step(x, a, b), x)

    return jax.lax.custom_root(lambda x: step(x, a, b) - x, guess, iterate, solve)


def dense_root(n: int) -> Forms:
    def solve(jacobian: Callable, product: Callable, b: Array) -> Array:
        return jnp.linalg.solve(jacobian(product)(b), b)

    idioms = [
        partial(settled, lambda x, w, b: jnp.tanh(w @ x + b), partial(solve, jacobian))
        for jacobian in (jax.jacfwd, jax.jacrev)
    ]
    w = uniform(1, (n, n), -0.7 / n**0.5, 0.7 / n**0.5)
    return weighted_gradient(idioms, (1, 2), uniform(0, (n,), -1, 1), w, uniform(2, (n,), -1, 1))


def matrix_free_root(n: int) -> Forms:
    def ring(x: Array, a: Array, b: Array) -> Array:
        return jnp.tanh(a * (jnp.roll(x, 1) + jnp.roll(x, -1)) + b)

    # The tolerance of JAX's solvers depends on the right side, so they need this to be transposed.
    def solve(method: Callable, product: Callable, b: Array) -> Array:
        def run(matrix: Callable, right: Array) -> Array:
            return method(matrix, right, tol=1e-12)[0]

        return jax.lax.custom_linear_solve(product, b, run, run)

    gmres = jax.scipy.sparse.linalg.gmres
    methods = gmres, partial(gmres, solve_method="incremental")
    idioms = [partial(settled, ring, partial(solve, method)) for method in methods]
    ranges = (-1, 1), (0.1, 0.25), (-1, 1)
    return weighted_gradient(idioms, (1, 2), *(uniform(k, (n,), *r) for k, r in enumerate(ranges)))


ROWS: dict[str, tuple[Callable, tuple[int, ...], tuple[int, ...]]] = {
    "custom/vjp": (custom_vjp, (100,), (1_000_000,)),
    "custom/jvp": (custom_jvp, (16, 8), (16384, 64)),
    "custom/unary": (unary, (100,), (1_000_000,)),
    "extern/grad": (foreign, (100,), (1_000_000,)),
    "checkpoint/grad": (checkpoint, (8, 16), (512, 256)),
    "scan/grad": (scan, (1000, 16), (100_000, 256)),
    "fixed_point/dense": (dense_root, (8,), (256,)),
    "fixed_point/matrix_free": (matrix_free_root, (100,), (100_000,)),
}


def idioms(row: str, *sizes: int) -> Iterator[Call]:
    return jitted(jax, *ROWS[row][0](*sizes))


if __name__ == "__main__":
    main({row: entry[1:] for row, entry in ROWS.items()}, idioms, __doc__)
