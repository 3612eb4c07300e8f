"""The programs of bench/networks in JAX. Each is a function of its inputs by name."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from networks_peers import Call, Named, part
from networks_shared import BLUR, CORNERS, NEVER, PRIMES, STRIDES, solid_energy, spread
from workloads import Array

VERSION = jax.__version__


def dense(v: Named, name: str, x: Array) -> Array:
    return x @ v[f"model.{name}.weight"] + v[f"model.{name}.bias"]


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(nn.log_softmax(logits), labels[..., None], -1).mean()


def causal_attention(q: Array, k: Array, v: Array) -> Array:
    scores = q @ k.mT / q.shape[-1] ** 0.5
    return nn.softmax(jnp.where(jnp.tri(q.shape[-2], dtype=bool), scores, -jnp.inf)) @ v


def gpt_loss(v: Named) -> Array:
    def norm(name: str, x: Array) -> Array:
        return nn.standardize(x, epsilon=1e-5) * v[f"model.{name}.gain"] + v[f"model.{name}.bias"]

    h = v["model.characters"][v["text"][:, :-1]] + v["model.places"]
    for k in range(4):
        qkv = jnp.split(dense(v, f"{k}.qkv", norm(f"{k}.first", h)), 3, 2)
        x = causal_attention(*(x.reshape(*h.shape[:2], 4, -1).swapaxes(1, 2) for x in qkv))
        h += dense(v, f"{k}.mix", x.swapaxes(1, 2).reshape(h.shape))
        x = nn.gelu(dense(v, f"{k}.widen", norm(f"{k}.second", h)), approximate=False)
        h += dense(v, f"{k}.narrow", x)
    return cross_entropy(norm("last", h) @ v["model.predict"], v["text"][:, 1:])


def gpt(state: Named, data: Named) -> tuple[Array, Named]:
    loss, slopes = jax.value_and_grad(lambda model: gpt_loss(model | data))(part(state, "model."))
    clip = jnp.minimum(1, 1 / (jnp.sqrt(sum((g * g).sum() for g in slopes.values())) + 1e-6))
    new, t = {}, data["step"]
    for name, slope in slopes.items():
        mean, square = (name.replace("model", group) for group in ("mean", "square"))
        new[mean] = 0.9 * state[mean] + 0.1 * (slope * clip)
        new[square] = 0.99 * state[square] + 0.01 * (slope * clip) ** 2
        move = new[mean] / (1 - 0.9**t) / (jnp.sqrt(new[square] / (1 - 0.99**t)) + 1e-8)
        new[name] = (1 - 1e-4) * state[name] - 1e-3 * move
    return loss, new


def resnet_loss(v: Named) -> tuple[Array, Named]:
    """Images and kernels have their channels last."""
    units, running = itertools.count(), {}

    def unit(x: Array, stride: int) -> Array:
        k = next(units)
        kernel, layout = v[f"model.{k}.kernel"], ("NHWC", "HWIO", "NHWC")
        padding = [(len(kernel) // 2,) * 2] * 2
        x = lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=layout)
        mean, var, n = x.mean((0, 1, 2)), x.var((0, 1, 2)), x.size / x.shape[-1]
        for name, new in (f"running.{k}.mean", mean), (f"running.{k}.var", n / (n - 1) * var):
            running[name] = 0.9 * v[name] + 0.1 * new
        return (x - mean) * (v[f"model.{k}.gain"] * lax.rsqrt(var + 1e-5)) + v[f"model.{k}.bias"]

    h = nn.relu(unit(v["images"], 1))
    for stride in STRIDES:
        y = unit(nn.relu(unit(h, stride)), 1)
        h = nn.relu(y + (unit(h, stride) if stride > 1 else h))
    return cross_entropy(dense(v, "classes", h.mean((1, 2))), v["labels"]), running


def resnet(state: Named, data: Named) -> tuple[Array, Named]:
    both = jax.value_and_grad(lambda model: resnet_loss(state | model | data), has_aux=True)
    (loss, new), slopes = both(part(state, "model."))
    for name, slope in slopes.items():
        velocity = name.replace("model", "velocity")
        new[velocity] = 0.9 * state[velocity] + slope
        new[name] = state[name] - 0.01 * new[velocity]
    return loss, new


def forces(v: Named) -> Array:
    d = v["positions"][v["to"]] - v["positions"][v["from"]]
    r = jnp.linalg.norm(d - 8.8 * jnp.round(d / 8.8), axis=1, keepdims=True)
    basis = jnp.exp(-10 * (r - jnp.linspace(0, 2, 32)) ** 2)
    fade = jnp.where(r < 2, 0.5 * (jnp.cos(r * (jnp.pi / 2)) + 1), 0)
    h = v["model.species"][v["species"]]
    for k in range(3):
        weights = dense(v, f"{k}.filter", nn.silu(dense(v, f"{k}.expand", basis))) * fade
        messages = dense(v, f"{k}.send", h)[v["from"]] * weights
        h += dense(v, f"{k}.update", nn.silu(jnp.zeros_like(h).at[v["to"]].add(messages)))
    return dense(v, "energy", nn.silu(dense(v, "hidden", h))).sum()


def force_loss(v: Named) -> Array:
    slope = jax.grad(lambda x: forces(v | {"positions": x}))(v["positions"])
    return jnp.square(slope + v["target"]).mean()


def attention(v: Named) -> Array:
    return jnp.square(causal_attention(*v["model.qkv"])).sum()


def wave(v: Named, scan: Callable) -> Array:
    c2, damping = v["model.courant"] ** 2, v["damping"]

    def advance(state: tuple[Array, Array], amplitude: Array) -> tuple[Any, Array]:
        u, previous = state
        p = jnp.pad(u, 1)
        bend = (p[:-2, 1:-1] + p[2:, 1:-1]) + (p[1:-1, :-2] + p[1:-1, 2:]) - 4 * u
        following = (damping * (2 * u - previous + c2 * bend)).at[8, 128].add(amplitude)
        return (following, damping * u), following[4]

    segment = jax.checkpoint(partial(scan, advance))
    traces = lax.scan(segment, (jnp.zeros_like(c2),) * 2, v["wavelet"].reshape(20, 25))[1]
    return 0.5 * jnp.square(traces.reshape(v["observed"].shape) - v["observed"]).sum()


def heat3d(v: Named, scan: Callable) -> Array:
    rate = 0.1 * nn.sigmoid(v["model.diffusivity"])
    steps = partial(scan, lambda u, _: (spread(u, jnp.pad(u, 1), rate), None), length=5)
    segment = jax.checkpoint(lambda u, _: steps(u))
    return jnp.square(lax.scan(segment, v["start"], length=10)[0]).sum()


def conv3d(v: Named) -> Array:
    return jnp.square(lax.conv(v["model.volumes"], v["model.kernel"], (1, 1, 1), "SAME")).sum()


def optics(v: Named) -> Array:
    far = jnp.fft.fft2(lax.complex(jnp.cos(v["model.phase"]), jnp.sin(v["model.phase"])))
    return jnp.square((far.real**2 + far.imag**2) / far.size - v["target"]).mean()


def topk(v: Named) -> Array:
    return jnp.square(lax.top_k(v["model.scores"], 16)[0]).sum()


def ctc(v: Named, scan: Callable) -> Array:
    logs, labels = nn.log_softmax(dense(v, "classes", v["model.frames"])), v["labels"]
    states = jnp.stack([jnp.zeros_like(labels), labels], 2).reshape(len(labels), -1)
    states = jnp.pad(states, ((0, 0), (0, 1)))

    def shifted(x: Array, places: int, fill: float) -> Array:
        return jnp.pad(x[:, :-places], ((0, 0), (places, 0)), constant_values=fill)

    may_skip = states != shifted(states, 2, 0)
    # As in Optax, since XLA's gather and its transpose are slower.
    emissions = jnp.einsum("tbc,bsc->tbs", logs, nn.one_hot(states, logs.shape[-1]))

    def next_frame(stay: Array, emission: Array) -> tuple[Array, None]:
        move, skip = shifted(stay, 1, NEVER), jnp.where(may_skip, shifted(stay, 2, NEVER), NEVER)
        return jnp.logaddexp(jnp.logaddexp(stay, move), skip) + emission, None

    first = jnp.where(jnp.arange(states.shape[1]) < 2, emissions[0], NEVER)
    return -nn.logsumexp(scan(next_frame, first, emissions[1:])[0][:, -2:], 1).mean()


def radiance(v: Named) -> Array:
    def look_up(table: Array, points: Array) -> Array:
        cell = jnp.floor(points)
        weights = jnp.where(CORNERS, points - cell, 1 - (points - cell))
        rows = ((cell.astype(int) + CORNERS) * PRIMES).sum(2) % len(table)
        return (weights[..., :1] * weights[..., 1:2] * weights[..., 2:] * table[rows]).sum(1)

    points = (v["origins"] + v["depths"] * v["directions"]).reshape(-1, 1, 3)
    levels = [look_up(v[f"model.table.{k}"], points * (16 << k)) for k in range(4)]
    h = nn.relu(dense(v, "hidden", jnp.concatenate(levels, 1)))
    h = dense(v, "field", h).reshape(*v["depths"].shape[:2], 4)
    thickness = nn.softplus(h[..., :1]) * (4 / h.shape[1])
    seen = jnp.exp(thickness - thickness.cumsum(1)) * (1 - jnp.exp(-thickness))
    return jnp.square((seen * nn.sigmoid(h[..., 1:])).sum(1) - v["colours"]).mean()


def sinkhorn(v: Named, scan: Callable) -> Array:
    x, y = v["model.sources"], v["model.targets"]
    cost = jnp.square(x).sum(1, keepdims=True) + jnp.square(y).sum(1) - 2 * x @ y.T

    def balanced(other: Array, axis: int) -> Array:
        total = nn.logsumexp((other - cost) / BLUR, axis, keepdims=True)
        return -BLUR * (total - jnp.log(cost.shape[axis]))

    def iterate(potentials: tuple[Array, Array], _: None) -> tuple[Any, None]:
        f = balanced(potentials[1], 1)
        return (f, balanced(f, 0)), None

    (f, g), _ = scan(iterate, (jnp.zeros((len(x), 1)), jnp.zeros((1, len(y)))), length=20)
    return (jnp.exp((f + g - cost) / BLUR) * cost).mean()


def state_space(v: Named, scan: Callable) -> Array:
    u = v["sequence"] * lax.rsqrt(jnp.square(v["sequence"]).mean(-1, keepdims=True) + 1e-5)
    x, rates = nn.silu(dense(v, "signal", u)), -jnp.exp(v["model.log_rates"])

    def advance(h: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        x, dt, b, c = now
        h = jnp.exp(dt[..., None] * rates) * h + (dt * x)[..., None] * b[:, None]
        return h, (h * c[:, None]).sum(2)

    driving = x, nn.softplus(dense(v, "interval", x) - 3), dense(v, "write", x), dense(v, "read", x)
    _, y = scan(advance, jnp.zeros((u.shape[1], *rates.shape)), driving)
    y = dense(v, "project", (y + v["model.skip"] * x) * nn.silu(dense(v, "gate", u)))
    return jnp.square(y - v["target"]).mean()


def recomputing_scan(step: Callable, *arguments: Any, **options: Any) -> Any:
    return lax.scan(jax.checkpoint(step, prevent_cse=False), *arguments, **options)


def training(step: Callable, inputs: Named, groups: tuple[str, ...]) -> Call:
    def channels_last(name: str, x: np.ndarray) -> np.ndarray:
        return x.transpose((0, 2, 3, 1) if name == "images" else (2, 3, 1, 0)) if x.ndim == 4 else x

    def results(loss: Array) -> dict[str, list[Array]]:
        ours = {n: x.transpose(3, 2, 0, 1) if x.ndim == 4 else x for n, x in state.items()}
        return {"value": [loss]} | {g: [ours[n] for n in part(inputs, f"{g}.")] for g in groups}

    data = {name: jnp.array(channels_last(name, x)) for name, x in inputs.items()}
    state = {name: data.pop(name) for group in groups for name in part(inputs, f"{group}.")}
    compiled = jax.jit(step, donate_argnums=0)

    def call() -> Any:
        nonlocal state
        loss, state = jax.block_until_ready(compiled(state, data))
        return partial(results, loss)

    return call


def gradient(f: Callable, inputs: Named, prefix: str) -> Call:
    wide = any(x.dtype == np.float64 for x in inputs.values())
    names = list(part(inputs, prefix))
    both = jax.value_and_grad(lambda varying, v: f(v | dict(zip(names, varying, strict=True))))
    with jax.enable_x64(wide):
        data = jax.device_put(inputs)
        varying = [data.pop(name) for name in names]
    compiled = jax.jit(both)

    def call() -> Any:
        with jax.enable_x64(wide):
            value, slopes = jax.block_until_ready(compiled(varying, data))
        return lambda: {"value": [value], "gradient": slopes}

    return call


PLAIN = {f.__name__: f for f in (forces, force_loss, attention, conv3d, optics, topk, radiance)}
LOOPS = {f.__name__: f for f in (wave, heat3d, ctc, sinkhorn, state_space)}


def idioms(row: str, inputs: Named, peer: str) -> Iterator[tuple[str, Call]]:
    if row == "gpt":
        yield "jit", training(gpt, inputs, ("model", "mean", "square"))
    elif row == "resnet":
        yield "jit", training(resnet, inputs, ("running", "model", "velocity"))
    elif row == "elasticity":
        for name, by_matmul in ("matmul", True), ("written out", False):
            yield name, gradient(partial(solid_energy, jnp, by_matmul=by_matmul), inputs, "model.")
    elif row in LOOPS:
        for name, scan in ("scan", lax.scan), ("recomputing scan", recomputing_scan):
            yield name, gradient(partial(LOOPS[row], scan=scan), inputs, "model.")
    else:
        yield "jit", gradient(PLAIN[row], inputs, "positions" if row == "forces" else "model.")
