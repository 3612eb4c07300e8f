"""The peers' side of ops/function_rows.c, in the form that math_peers.py describes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

Array = Any  # of whichever peer runs

SPECIAL = (
    "logit xlogy xlog1py digamma erfcx erfinv ndtr log_ndtr ndtri i0e i1e gammainc gammaincc"
).split()
ARITHMETIC = "trunc fmod remainder copysign".split()


def named(module: Any, names: list[str]) -> dict[str, Callable]:
    return {name: getattr(module, name) for name in names if hasattr(module, name)}


def torch_ops() -> dict[str, Callable]:
    import torch
    import torch.nn.functional as F

    def pad(mode: str, x: Array, axis: int, before: int, after: int) -> Array:
        return F.pad(x[None], (before, after, 0, 0) if axis else (0, 0, before, after), mode)[0]

    def log1mexp(x: Array) -> Array:
        return torch.where(x < -math.log(2), torch.log1p(-x.exp()), torch.log(-x.expm1()))

    along = "argmax argmin cumsum cumprod logcumsumexp softmax log_softmax".split()
    return {
        **named(torch, ARITHMETIC),
        **named(torch.special, SPECIAL),
        **{name: partial(lambda f, x, axis: f(x, axis), getattr(torch, name)) for name in along},
        "sinc": lambda x: torch.sinc(x / math.pi),
        "log1mexp": log1mexp,
        "j0": torch.special.bessel_j0,
        "j1": torch.special.bessel_j1,
        "lbeta": lambda a, b: a.lgamma() + b.lgamma() - (a + b).lgamma(),
        "sort": lambda x, axis, descending: x.sort(dim=axis, descending=descending, stable=True)[0],
        "argsort": lambda x, axis, descending: x.argsort(
            dim=axis, descending=descending, stable=True
        ),
        "topk": lambda x, axis, k: x.topk(k, axis).values,
        "searchsorted": torch.searchsorted,
        "cummax": lambda x, axis: x.cummax(axis).values,
        "scatter": lambda x, index, source, axis: x.scatter(axis, index, source),
        "scatter_max": lambda x, index, source, axis: x.scatter_reduce(axis, index, source, "amax"),
        "pad_edge": partial(pad, "replicate"),
        "pad_reflect": partial(pad, "reflect"),
        "pad_wrap": partial(pad, "circular"),
        "cross": torch.linalg.cross,
        "sum": lambda x, axes: x.sum(axes),
        "mean": lambda x, axes: x.mean(axes),
        "prod": lambda x, axes: x.prod(*axes),
        "max": lambda x, axes: x.amax(axes),
        "min": lambda x, axes: x.amin(axes),
        "logsumexp": lambda x, axes: x.logsumexp(axes),
        "norm": lambda x, axes: torch.linalg.vector_norm(x, dim=axes),
        "var": lambda x, axes, ddof: x.var(axes, correction=ddof),
        "std": lambda x, axes, ddof: x.std(axes, correction=ddof),
        "roll": lambda x, axis, shift: x.roll(shift, axis),
        "pad": partial(pad, "constant"),
        "cat": lambda a, b, axis: torch.cat((a, b), axis),
        "stack": lambda a, b, axis: torch.stack((a, b), axis),
        "gather": lambda x, index, axis: x.gather(axis, index),
        "scatter_add": lambda x, index, source, axis: x.scatter_add(axis, index, source),
    }


def jax_ops() -> dict[str, Callable]:
    import jax
    import jax.numpy as jnp
    from jax import lax
    from jax.scipy.spatial.transform import Rotation

    def pad(mode: str, x: Array, axis: int, before: int, after: int) -> Array:
        margins = [(before, after) if d == axis % x.ndim else (0, 0) for d in range(x.ndim)]
        return jnp.pad(x, margins, mode)

    def scatter(how: str, x: Array, index: Array, source: Array, axis: int) -> Array:
        places = list(jnp.indices(index.shape, sparse=True))
        places[axis] = index
        return getattr(x.at[tuple(places)], how)(source)

    def interp_cubic(x: Array, knots: Array, values: Array) -> Array:
        widths = jnp.diff(knots)
        chords, inner = jnp.diff(values) / widths, widths[1:-1]
        system = jnp.pad(inner, (1, 0)), 2 * (widths[1:] + widths[:-1]), jnp.pad(inner, (0, 1))
        bends = jnp.pad(lax.linalg.tridiagonal_solve(*system, jnp.diff(chords)[:, None])[:, 0], 1)
        slopes = chords - widths * (2 * bends[:-1] + bends[1:])
        x = jnp.clip(x, knots[0], knots[-1])
        k = jnp.searchsorted(knots[1:-1], x, "right", method="scan_unrolled")
        d = x - knots[k]
        return values[k] + d * (slopes[k] + d * (3 * bends[k] + d * (jnp.diff(bends) / widths)[k]))

    reductions = {"logsumexp": jax.nn.logsumexp, **named(jnp, "sum mean prod max min".split())}
    return {
        **named(jnp, [*ARITHMETIC, *"argmax argmin cumsum cumprod sort argsort".split()]),
        **named(jnp, ["interp", "cross", "roll"]),
        **named(jax.scipy.special, [*SPECIAL, "betainc"]),
        **named(jax.nn, ["softmax", "log_softmax"]),
        **{name: partial(lambda f, x, axes: f(x, *axes), f) for name, f in reductions.items()},
        "sinc": lambda x: jnp.sinc(x / math.pi),
        "log1mexp": lambda x: jax.nn.log1mexp(-x),
        "lbeta": jax.scipy.special.betaln,
        "topk": lambda x, axis, k: lax.top_k(x, k, axis=axis)[0],
        "searchsorted": lambda table, x, right: jnp.searchsorted(table, x, method="scan_unrolled"),
        "cummax": lambda x, axis: lax.cummax(x, axis % x.ndim),
        "logcumsumexp": lambda x, axis: lax.cumlogsumexp(x, axis % x.ndim),
        "scatter": partial(scatter, "set"),
        "scatter_max": partial(scatter, "max"),
        "pad_edge": partial(pad, "edge"),
        "pad_reflect": partial(pad, "reflect"),
        "pad_wrap": partial(pad, "wrap"),
        "interp_cubic": interp_cubic,
        "so3_exp": lambda w: Rotation.from_rotvec(w).as_matrix(),
        "so3_log": lambda r: Rotation.from_matrix(r).as_rotvec(),
        "norm": lambda x, axes: jnp.linalg.norm(x, axis=axes[0]),
        "var": lambda x, axes, ddof: x.var(*axes, ddof=ddof),
        "std": lambda x, axes, ddof: x.std(*axes, ddof=ddof),
        "pad": partial(pad, "constant"),
        "cat": lambda a, b, axis: jnp.concatenate((a, b), axis),
        "stack": lambda a, b, axis: jnp.stack((a, b), axis),
        "gather": jnp.take_along_axis,
        "scatter_add": partial(scatter, "add"),
    }
