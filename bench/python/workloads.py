"""The benchmark's workloads, each written once over an array namespace `xp`.

A workload maps its sizes to a Problem. `fn(params, data)` is differentiated with
respect to `params` only. Inputs come from `uniform`, which a C program can repeat
bit for bit, so that both sides can compare results as well as times.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Array = Any  # of whichever peer runs


def uniform(stream: int, shape: tuple[int, ...], low: float, high: float) -> np.ndarray:
    """Row-major element i is SplitMix64's finaliser of (stream * 2**32 + i + 1) * golden."""
    i = np.arange(math.prod(shape), dtype=np.uint64)
    z = (i + np.uint64((stream << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    unit = ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
    return (low + (high - low) * unit).reshape(shape)


@dataclass
class Problem:
    fn: Callable[[list[Any], list[Any]], Any]
    params: list[np.ndarray]
    data: list[np.ndarray] = field(default_factory=list)

    def tangents(self) -> list[np.ndarray]:
        """The direction of the jvp and hvp rows."""
        return [uniform(200 + k, p.shape, -1, 1) for k, p in enumerate(self.params)]


def weights(*shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Parameter k comes from stream k, within 1/sqrt(fan-in)."""
    fan_in = [math.prod(s[1:]) if len(s) == 4 else s[0] for s in shapes]
    return [
        uniform(k, s, -(n**-0.5), n**-0.5)
        for k, (s, n) in enumerate(zip(shapes, fan_in, strict=True))
    ]


def labels(count: int, classes: int) -> np.ndarray:
    return uniform(101, (count,), 0, classes).astype(np.int64)


def activations(xp: Any, n: int) -> Problem:
    def fn(params: list[Array], data: list[Array]) -> Array:
        (x,) = params
        return xp.sum(xp.gelu(x) * xp.tanh(x) + xp.softplus(x) * xp.sigmoid(x) + xp.mish(x))

    return Problem(fn, [uniform(0, (n,), -4, 4)])


def rosenbrock(xp: Any, n: int) -> Problem:
    def fn(params: list[Array], data: list[Array]) -> Array:
        (x,) = params
        return xp.sum(100 * xp.square(x[1:] - xp.square(x[:-1])) + xp.square(1 - x[:-1]))

    return Problem(fn, [uniform(0, (n,), -2, 2)])


def options(xp: Any, n: int) -> Problem:
    """A book of Black-Scholes calls; spot, volatility and rate vary."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (spot, vol, rate), (strike, years) = params, data
        spread = vol * xp.sqrt(years)
        d1 = (xp.log(spot / strike) + rate * years) / spread + 0.5 * spread
        cdf1, cdf2 = (0.5 + 0.5 * xp.erf(d * 0.5**0.5) for d in (d1, d1 - spread))
        return xp.sum(spot * cdf1 - strike * xp.exp(-rate * years) * cdf2)

    params = [uniform(k, (n,), *span) for k, span in enumerate([(50, 150), (0.1, 0.6), (0, 0.1)])]
    return Problem(fn, params, [uniform(100, (n,), 50, 150), uniform(101, (n,), 0.1, 3)])


def logistic(xp: Any, rows: int, features: int) -> Problem:
    def fn(params: list[Array], data: list[Array]) -> Array:
        (w,), (x, y) = params, data
        z = x @ w
        return xp.mean(xp.softplus(z) - y * z) + 0.01 * xp.sum(xp.square(w))

    data = [uniform(100, (rows, features), -1, 1), labels(rows, 2).astype(np.float64)]
    return Problem(fn, weights((features,)), data)


def mlp(xp: Any, batch: int, inputs: int, width: int, classes: int) -> Problem:
    def fn(params: list[Array], data: list[Array]) -> Array:
        (w1, b1, w2, b2, w3, b3), (x, y) = params, data
        hidden = xp.tanh(xp.tanh(x @ w1 + b1) @ w2 + b2)
        return xp.cross_entropy(hidden @ w3 + b3, y)

    params = weights(
        (inputs, width), (width,), (width, width), (width,), (width, classes), (classes,)
    )
    return Problem(fn, params, [uniform(100, (batch, inputs), -1, 1), labels(batch, classes)])


def cnn(xp: Any, batch: int, side: int, channels: int) -> Problem:
    """Two blocks of 3x3 convolution (padding 1), bias, relu and 2x2 max pooling; NCHW."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (k1, b1, k2, b2, w), (x, y) = params, data
        for kernel, bias in ((k1, b1), (k2, b2)):
            x = xp.max_pool2(xp.relu(xp.conv3x3(x, kernel, bias)))
        return xp.cross_entropy(x.reshape(batch, -1) @ w, y)

    c, flat = channels, 2 * channels * (side // 4) ** 2
    params = weights((c, 3, 3, 3), (c,), (2 * c, c, 3, 3), (2 * c,), (flat, 10))
    return Problem(fn, params, [uniform(100, (batch, 3, side, side), -1, 1), labels(batch, 10)])


def attention(xp: Any, batch: int, length: int, width: int, heads: int) -> Problem:
    """One pre-norm transformer block, without masks, gains or biases."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (wq, wk, wv, wo, up, down), (x,) = params, data
        normed = xp.layer_norm(x)
        q, k, v = (
            xp.swapaxes((normed @ w).reshape(batch, length, heads, -1), 1, 2) for w in (wq, wk, wv)
        )
        scores = xp.softmax(q @ xp.swapaxes(k, 2, 3) * (heads / width) ** 0.5)
        x = x + xp.swapaxes(scores @ v, 1, 2).reshape(batch, length, width) @ wo
        return xp.mean(xp.square(x + xp.gelu(xp.layer_norm(x) @ up) @ down))

    params = weights(*[(width, width)] * 4, (width, 4 * width), (4 * width, width))
    return Problem(fn, params, [uniform(100, (batch, length, width), -1, 1)])


def pinn(xp: Any, points: int, width: int) -> Problem:
    """The residual of Poisson's equation in two dimensions; its gradient is third order."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (w1, b1, w2, b2, w3), (x, source) = params, data
        laplacian = xp.laplacian(lambda at: xp.tanh(xp.tanh(at @ w1 + b1) @ w2 + b2) @ w3, x)
        return xp.mean(xp.square(laplacian - source))

    params = weights((2, width), (width,), (width, width), (width,), (width,))
    return Problem(fn, params, [uniform(100, (points, 2), -1, 1), uniform(101, (points,), -1, 1)])


def brusselator(xp: Any, side: int) -> Problem:
    """The right-hand side of a reaction-diffusion system on a periodic grid."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (state,) = params
        u, v = state[0], state[1]
        neighbours = sum(xp.roll(state, step, axis) for axis in (1, 2) for step in (1, -1))
        uuv = u * u * v
        return 10 * (neighbours - 4 * state) + xp.stack([1 + uuv - 4.4 * u, 3.4 * u - uuv])

    return Problem(fn, [uniform(0, (2, side, side), 0.5, 3)])


def rollout(xp: Any, steps: int) -> Problem:
    """A cart-pole's final state as a function of its controls: sequential scalar code."""

    def step(state: tuple[Array, ...], force: Array) -> tuple[Array, ...]:
        x, speed, angle, spin = state
        sin, cos = xp.sin(angle), xp.cos(angle)
        push = (force + 0.05 * spin * spin * sin) / 1.1
        turn = (9.8 * sin - cos * push) / (2 / 3 - cos * cos / 22)
        return (
            x + 0.02 * speed,
            speed + 0.02 * (push - turn * cos / 22),
            angle + 0.02 * spin,
            spin + 0.02 * turn,
        )

    def fn(params: list[Array], data: list[Array]) -> Array:
        (forces,), (start,) = params, data
        return xp.stack(list(xp.fold(step, tuple(start[k] for k in range(4)), forces)))

    return Problem(fn, [uniform(0, (steps,), -1, 1)], [np.array([0.0, 0.0, 3.0, 0.0])])


# workload, dtype, small sizes, large sizes, modes
TABLE: list[tuple[Callable[..., Problem], str, tuple, tuple, tuple[str, ...]]] = [
    (activations, "float32", (1000,), (4_000_000,), ("grad", "hvp")),
    (rosenbrock, "float64", (100,), (1_000_000,), ("grad", "hvp")),
    (options, "float64", (100,), (1_000_000,), ("jvp", "grad")),
    (logistic, "float64", (200, 10), (50_000, 100), ("grad", "hvp", "hessian")),
    (mlp, "float32", (16, 8, 32, 4), (128, 784, 512, 10), ("grad", "jvp", "hvp")),
    (cnn, "float32", (4, 12, 8), (32, 32, 32), ("grad", "hvp")),
    (attention, "float32", (2, 16, 32, 2), (8, 128, 128, 4), ("grad", "jvp")),
    (pinn, "float64", (32, 16), (4096, 64), ("grad",)),
    (brusselator, "float64", (6,), (32,), ("jacobian",)),
    (rollout, "float64", (10,), (500,), ("jacobian",)),
]
