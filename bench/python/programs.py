"""Ten programs of the kinds that users bring, in JAX. Each has a small and a usual size."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from workloads import Array, Problem, uniform, weights


def indices(stream: int, shape: tuple[int, ...], count: int) -> np.ndarray:
    return uniform(stream, shape, 0, count).astype(np.int64)


def gaussian_process(xp: Any, points: int) -> Problem:
    """The negative log likelihood, by the logarithms of three length scales and of the noise."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (scales, noise), (x, y) = params, data
        scaled = x * jnp.exp(scales)
        distances = jnp.square(scaled[:, None] - scaled).sum(-1)
        factor = jnp.linalg.cholesky(jnp.exp(-0.5 * distances) + jnp.exp(noise) * jnp.eye(points))
        white = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return 0.5 * jnp.square(white).sum() + jnp.log(jnp.diagonal(factor)).sum()

    data = [uniform(100, (points, 3), -2, 2), uniform(101, (points, 1), -1, 1)]
    return Problem(fn, [uniform(0, (3,), -0.5, 0.5), uniform(1, (), -2, -1)], data)


def embedding(xp: Any, batch: int, words: int, width: int) -> Problem:
    """A classifier of bags of 20 words."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (table, w), (tokens, y) = params, data
        return xp.cross_entropy(table[tokens].mean(1) @ w, y)

    params = [uniform(0, (words, width), -1, 1), weights((1,), (width, 10))[1]]
    return Problem(fn, params, [indices(100, (batch, 20), words), indices(101, (batch,), 10)])


def nbody(xp: Any, bodies: int) -> Problem:
    """Softened gravitational energy, whose gradient is the force."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (x,), (mass,) = params, data
        distances = jnp.square(x[:, None] - x).sum(-1)
        return -0.5 * (mass[:, None] * mass * jax.lax.rsqrt(distances + 0.01)).sum()

    return Problem(fn, [uniform(0, (bodies, 3), -1, 1)], [uniform(100, (bodies,), 0.5, 2)])


def kalman(xp: Any, steps: int) -> Problem:
    """The negative log likelihood of a filter with four states and two measurements."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (a, h), (measured,) = params, data

        def step(state: tuple, z: Array) -> tuple:
            x, p, total = state
            x, p = a @ x, a @ p @ a.T + 0.1 * jnp.eye(4)
            surprise, hp = z - h @ x, h @ p
            s = hp @ h.T + 0.5 * jnp.eye(2)
            weighted = jnp.linalg.solve(s, surprise)
            total += (surprise * weighted).sum() + jnp.linalg.slogdet(s)[1]
            return x + hp.T @ weighted, p - hp.T @ jnp.linalg.solve(s, hp), total

        return xp.fold(step, (jnp.zeros((4, 1)), jnp.eye(4), 0.0), measured)[2]

    return Problem(fn, weights((4, 4), (2, 4)), [uniform(100, (steps, 2, 1), -1, 1)])


def depthwise(xp: Any, batch: int, channels: int, side: int) -> Problem:
    """A separable convolution: 3x3 for each channel, silu, then 1x1 across them."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (each, across), (x,) = params, data
        conv = jax.lax.conv_general_dilated
        hidden = jax.nn.silu(conv(x, each, (1, 1), "SAME", feature_group_count=channels))
        return jnp.square(conv(hidden, across, (1, 1), "SAME") - x).mean()

    params = weights((channels, 1, 3, 3), (channels, channels, 1, 1))
    return Problem(fn, params, [uniform(100, (batch, channels, side, side), -1, 1)])


def spectrum(xp: Any, samples: int) -> Problem:
    """A complex signal fitted by four damped oscillations."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (damping, frequency, amplitude), (t, real, imaginary) = params, data
        waves = jnp.exp(jax.lax.complex(damping, frequency)[:, None] * t)
        residual = (amplitude[:, None] * waves).sum(0) - jax.lax.complex(real, imaginary)
        return jnp.square(jnp.abs(residual)).mean()

    params = [uniform(k, (4,), *span) for k, span in enumerate([(-1, 0), (1, 9), (0, 1)])]
    data = [
        uniform(100 + k, (samples,), *span) for k, span in enumerate([(0, 3), (-1, 1), (-1, 1)])
    ]
    return Problem(fn, params, data)


def per_example(xp: Any, batch: int, width: int) -> Problem:
    """Each example's gradient of the first layer of a classifier."""

    def loss(w1: Array, w2: Array, x: Array, y: Array) -> Array:
        return -jax.nn.log_softmax(jnp.tanh(x @ w1) @ w2)[y]

    def fn(params: list[Array], data: list[Array]) -> Array:
        return jax.vmap(jax.grad(loss), (None, None, 0, 0))(*params, *data)

    data = [uniform(100, (batch, width), -1, 1), indices(101, (batch,), 10)]
    return Problem(fn, weights((width, width), (width, 10)), data)


def diffusion(xp: Any, rows: int, columns: int) -> Problem:
    """The misfit after ten explicit steps of the heat equation, by the conductivity."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (conductivity,), (u, target) = params, data
        for _ in range(10):
            edged = jnp.pad(u, 1)
            around = edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]
            u = u + conductivity * (around - 4 * u)
        return jnp.square(u - target).sum()

    data = [uniform(100 + k, (rows, columns), 0, 1) for k in range(2)]
    return Problem(fn, [uniform(0, (rows, columns), 0.05, 0.2)], data)


def mixture(xp: Any, points: int, components: int, features: int) -> Problem:
    """The negative log likelihood of a mixture of Gaussians with diagonal covariances."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (logits, means, precision), (x,) = params, data
        distances = jnp.square((x[:, None] - means) * jnp.exp(precision)).sum(-1)
        prior = jax.nn.log_softmax(logits) + precision.sum(-1)
        return -jax.nn.logsumexp(prior - 0.5 * distances, 1).mean()

    shapes = [(components,), (components, features), (components, features)]
    params = [uniform(k, shape, -1, 1) for k, shape in enumerate(shapes)]
    return Problem(fn, params, [uniform(100, (points, features), -2, 2)])


def recurrent(xp: Any, batch: int, width: int) -> Problem:
    """A gated recurrent unit over 20 steps."""

    def fn(params: list[Array], data: list[Array]) -> Array:
        (wx, wh), (xs,) = params, data

        def step(h: Array, x: Array) -> Array:
            (xr, xz, xn), (hr, hz, hn) = jnp.split(x @ wx, 3, 1), jnp.split(h @ wh, 3, 1)
            fresh = jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn)
            return fresh + jax.nn.sigmoid(xz + hz) * (h - fresh)

        return jnp.square(xp.fold(step, jnp.zeros_like(xs[0]), xs)).mean()

    return Problem(
        fn, weights(*[(width, 3 * width)] * 2), [uniform(100, (20, batch, width), -1, 1)]
    )


# workload, dtype, small sizes, usual sizes, modes
TABLE: list[tuple[Any, str, tuple[int, ...], tuple[int, ...], tuple[str, ...]]] = [
    (gaussian_process, "float64", (16,), (100,), ("grad",)),
    (embedding, "float32", (8, 100, 8), (512, 10_000, 64), ("grad",)),
    (nbody, "float64", (8,), (200,), ("grad",)),
    (kalman, "float64", (10,), (200,), ("grad",)),
    (depthwise, "float32", (2, 4, 8), (8, 32, 32), ("grad",)),
    (spectrum, "float64", (64,), (10_000,), ("grad",)),
    (per_example, "float32", (8, 16), (64, 128), ("value",)),
    (diffusion, "float64", (8, 8), (100, 200), ("grad",)),
    (mixture, "float64", (50, 3, 2), (2000, 10, 5), ("grad",)),
    (recurrent, "float32", (4, 16), (32, 128), ("grad",)),
]
