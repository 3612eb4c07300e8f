#!/usr/bin/env python3
"""JAX's side of bench/statistics: the same log densities and residuals, timed in the same way."""

from __future__ import annotations

import argparse
import json
import math
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace as Data
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.jet import jet
from jax.nn import log_sigmoid, log_softmax, logsumexp, sigmoid, softplus
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaincc, gammaln, log_ndtr

Array = Any

TURN_SECONDS = 0.01
CALLS_IN_LOOP = 50
# One call of these takes so long that a loop around it gains nothing.
LONG = {"gp200", "gp1000"}


def normal(x: Array, mean: Array = 0.0, sd: Array = 1.0) -> Array:
    z = (x - mean) / sd
    return -0.5 * jnp.sum(z * z) - z.size / jnp.size(sd) * jnp.sum(jnp.log(sd))


def multi_normal(rows: Array, factor: Array) -> Array:
    z = solve_triangular(factor, rows.T, lower=True)
    return -0.5 * jnp.sum(z**2) - len(rows) * jnp.sum(jnp.log(jnp.diag(factor)))


def unit_jacobian(u: Array) -> Array:
    return log_sigmoid(u) + log_sigmoid(-u)


def lkj_factor(u: Array, k: int, eta: float) -> tuple[Array, Array]:
    z = jnp.zeros((k, k)).at[np.tril_indices(k, -1)].set(jnp.tanh(u))
    rest = jnp.log1p(-z * z)
    half = 0.5 * (jnp.cumsum(rest, 1) - rest)
    density = (np.arange(k - 1, -1, -1) + 2.0 * (eta - 1)) @ jnp.diag(half)
    return (z + jnp.eye(k)) * jnp.exp(half), rest.sum() + jnp.tril(half, -1).sum() + density


def schools(d: Data, q: Array) -> Array:
    z, mu, tau = q[:8], q[8], jnp.exp(q[9])
    prior = q[9] + normal(z) + normal(mu, 0, 5.0) - jnp.log1p((tau / 5) ** 2)
    return prior + normal(d.y, mu + tau * z, d.sigma)


def radon(d: Data, q: Array) -> Array:
    sd, mu, county = jnp.exp(q[:3]), q[-2:], d.county_idx - 1
    a, b = mu[0] + sd[1] * q[3 : 3 + d.J], mu[1] + sd[2] * q[3 + d.J : -2]
    prior = q[:3].sum() + normal(sd) + normal(mu, 0, 10.0) + normal(q[3:-2])
    return prior + normal(d.log_radon, a[county] + d.floor_measure * b[county], sd[0])


def negbin(d: Data, q: Array) -> Array:
    phi, logit = jnp.exp(q[3]), q[0] + d.X @ q[1:3] - q[3]
    each = gammaln(d.y + phi) + d.y * logit - (d.y + phi) * softplus(logit)
    prior = q[3] + normal(q[0], 0, 5.0) + normal(q[1:3], 0, 2.0) - phi
    return prior + each.sum() - len(d.y) * gammaln(phi)


def ordered(d: Data, q: Array) -> Array:
    cuts, eta, i = jnp.cumsum(jnp.r_[q[6], jnp.exp(q[7:])]), d.X @ q[:6], d.y - 1
    low, high = jnp.r_[-1e3, cuts], jnp.r_[cuts, 1e3]
    gap = jnp.log(-jnp.expm1(low - high))
    each = gap[i] + log_sigmoid(high[i] - eta) + log_sigmoid(eta - low[i])
    return q[7:].sum() + normal(q[:6], 0, 2.0) + normal(cuts, 0, 5.0) + each.sum()


def lkj(d: Data, q: Array) -> Array:
    (factor, density), tau = lkj_factor(q[14:], 7, 2), jnp.exp(q[7:14])
    prior = density + q[7:14].sum() + normal(q[:7], 0, 5.0) - tau.sum()
    return prior + multi_normal(d.Y - q[:7], tau[:, None] * factor)


def irt(d: Data, q: Array) -> Array:
    skill, items, mu, log_tau = q[:600], q[600:664].reshape(2, 32), q[664:666], q[666:668]
    (factor, density), tau = lkj_factor(q[668:], 2, 4), jnp.exp(log_tau)
    eta = jnp.exp(items[0])[d.ii - 1] * (skill[d.jj - 1] - items[1][d.ii - 1])
    prior = density + log_tau.sum() + normal(mu[0]) + normal(mu[1], 0, 5.0) - 0.1 * tau.sum()
    effects = multi_normal(items.T - mu, tau[:, None] * factor) + normal(skill)
    return prior + effects + log_sigmoid((2.0 * d.y - 1) * eta).sum()


def garch(d: Data, q: Array) -> Array:
    a1, squares = sigmoid(q[2]), (d.y - q[0]) ** 2
    b1, shocks = (1 - a1) * sigmoid(q[3]), jnp.exp(q[1]) + a1 * squares
    _, variance = lax.scan(lambda v, shock: (shock + b1 * v, v), jnp.float64(d.sigma1**2), shocks)
    jacobian = q[1] + unit_jacobian(q[2:]).sum() + jnp.log1p(-a1)
    return jacobian - 0.5 * jnp.sum(squares / variance + jnp.log(variance))


def hmm(d: Data, q: Array) -> Array:
    u, mu = q[:2] / np.sqrt(2), jnp.cumsum(jnp.exp(q[2:]))
    moves, emitted = log_softmax(jnp.stack([u, -u], 1)), -0.5 * (d.y[:, None] - mu) ** 2

    def step(belief: Array, emission: Array) -> tuple[Array, None]:
        return logsumexp(belief[:, None] + moves, 0) + emission, None

    prior = q[2:].sum() + moves.sum() + normal(mu[0], 3) + normal(mu[1], 10)
    return prior + logsumexp(lax.scan(step, emitted[0], emitted[1:])[0])


def gp(d: Data, q: Array) -> Array:
    length, height, noise = jnp.exp(q)
    kernel = height**2 * jnp.exp((d.x[:, None] - d.x) ** 2 * (-0.5 / length**2))
    prior = q.sum() + 24 * q[0] - 4 * length + normal(height, 0, 2.0) + normal(noise)
    return prior + multi_normal(d.y[None], jnp.linalg.cholesky(kernel + noise * np.eye(len(d.x))))


def lotka(d: Data, q: Array) -> Array:
    p, sd, sign = jnp.exp(q[:4]), jnp.exp(q[6:]), np.array([1.0, -1.0])
    a, b, h = sign * p[::2], -sign * p[1::2], 0.1

    def rate(z: Array) -> Array:
        return z * (a + b * z[::-1])

    def step(z: Array, _: None) -> tuple[Array, Array]:
        k1 = rate(z)
        k2 = rate(z + h / 2 * k1)
        k3 = rate(z + h / 2 * k2)
        z = z + h / 6 * (k1 + rate(z + h * k3) + 2 * (k2 + k3))
        return z, z

    path = lax.scan(step, jnp.exp(q[4:6]), length=200)[1][9::10]
    prior = q[:4].sum() + normal(p[::2], 1, 0.5) + normal(p[1::2], 0.05, 0.05)
    prior += normal(q[4:6], np.log(10)) + normal(q[6:], -1)
    return prior + normal(np.log(d.y_init), q[4:6], sd) + normal(np.log(d.y), jnp.log(path), sd)


def tobit(d: Data, q: Array) -> Array:
    sd = jnp.exp(q[3])
    hidden = log_ndtr(-(q[0] + d.Xc @ q[1:3]) / sd)
    return q[3] + normal(d.y, q[0] + d.X @ q[1:3], sd) + hidden.sum()


def gamma_cens(d: Data, q: Array) -> Array:
    shape, log_rate = jnp.exp(q[3]), q[3] - q[0] - d.X @ q[1:3]
    seen = shape * (log_rate + np.log(d.y)) - d.y * jnp.exp(log_rate)
    hidden = jnp.log(gammaincc(shape, d.U * jnp.exp(q[3] - q[0] - d.Xc @ q[1:3])))
    return q[3] + seen.sum() - len(d.y) * gammaln(shape) + hidden.sum()


def bym2(d: Data, q: Array) -> Array:
    scale, share, own, spatial = jnp.exp(q[1]), sigmoid(q[2]), q[3 : 3 + d.N], q[3 + d.N :]
    effect = jnp.sqrt(1 - share) * own + jnp.sqrt(share / d.scaling_factor) * spatial
    eta = np.log(d.E) + q[0] + scale * effect
    prior = q[1] + 0.5 * unit_jacobian(q[2]) + normal(q[0]) + normal(own) + normal(scale)
    prior += normal(spatial[d.node1 - 1] - spatial[d.node2 - 1])
    return prior + normal(spatial.sum(), 0, 0.001 * d.N) + jnp.sum(d.y * eta - jnp.exp(eta))


DENSITIES: dict[str, Callable[[Data, Array], Array]] = {
    **{f.__name__: f for f in (schools, negbin, ordered, lkj, irt, garch, hmm, lotka)},
    **{f.__name__: f for f in (tobit, gamma_cens, bym2)},
    **dict.fromkeys(["radon_mn", "radon_all"], radon),
    **dict.fromkeys(["gp11", "gp200", "gp1000"], gp),
}


def residual(order: int, first: Array, hidden: Array, last: Array, x: Array) -> Array:
    def network(x: Array) -> Array:
        h = jnp.tanh(x @ first)
        for weights in hidden[0], hidden[1]:
            h = jnp.tanh(h @ (weights / 8))
        return h @ (last / 8)

    line = [jnp.ones_like(x)] + [jnp.zeros_like(x)] * (order - 1)
    return ((jet(network, (x,), (line,))[1][-1] - 1) ** 2).mean()


def best_seconds(call: Callable[[], Any], turns: int) -> float:
    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            jax.block_until_ready(call())
        return (time.perf_counter() - start) / calls

    calls = math.ceil(TURN_SECONDS / min(seconds_per_call(1) for _ in range(3)))
    return min(seconds_per_call(calls) for _ in range(turns))


def report(row: str, peer: str, seconds: float, value: Array, gradient: Array) -> None:
    results = [float(value), *np.asarray(gradient, float).tolist()]
    print(json.dumps({"row": row, "peer": peer, "seconds": seconds, "results": results}))


def time_density(row: str, d: Data, turns: int) -> None:
    both = jax.value_and_grad(partial(DENSITIES[row], d))
    compiled, (q, other) = jax.jit(both), jnp.array(d.q)
    value, gradient = compiled(q)
    seconds = best_seconds(partial(compiled, q), turns)

    # As a sampler runs it: inside one compiled loop, without Python's dispatch.
    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        value, gradient = both(state[0])
        return state[0] + 1e-300 * gradient, state[1] + value

    if row not in LONG:
        loop = jax.jit(lambda q: lax.fori_loop(0, CALLS_IN_LOOP, step, (q, 0.0)))
        seconds = min(seconds, best_seconds(partial(loop, q), turns) / CALLS_IN_LOOP)
    report(row, "JAX", seconds, value - compiled(other)[0], gradient)


def time_residual(row: str, d: Data, turns: int) -> None:
    inputs = [jnp.asarray(x, jnp.float32) for x in (d.first, d.hidden, d.last, d.x)]
    compiled = jax.jit(jax.value_and_grad(partial(residual, int(row[-1])), (0, 1, 2)))
    value, gradients = compiled(*inputs)
    flat = np.concatenate([np.ravel(gradient) for gradient in gradients])
    report(row, "JAX", best_seconds(partial(compiled, *inputs), turns), value, flat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as statistics_data.py writes it")
    parser.add_argument("rows", help="a regular expression")
    parser.add_argument("turns", type=int)
    args = parser.parse_args()
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    for row in [*DENSITIES, "residual4", "residual6"]:
        if not re.search(args.rows, row):
            continue
        fields = json.loads((args.folder / f"{row}.json").read_text())
        d = Data(**{k: np.array(v) if np.ndim(v) else v for k, v in fields.items()})
        with jax.enable_x64(row in DENSITIES):
            (time_density if row in DENSITIES else time_residual)(row, d, args.turns)


if __name__ == "__main__":
    main()
