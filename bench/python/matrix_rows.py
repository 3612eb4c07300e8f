"""The peers' side of ops/matrix_rows.c, in the form that math_peers.py describes.

Neither peer has sqrtm, logm or polar with a derivative, so those are written as their users would.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

READ_ONE_TRIANGLE = ("cholesky", "eigh", "sqrtm", "logm")


def in_our_convention(op: str, gradient: np.ndarray) -> np.ndarray:
    """The peers spread the gradient of an op that reads one triangle over both."""
    if op not in READ_ONE_TRIANGLE:
        return gradient
    return np.tril(gradient) + np.tril(gradient.swapaxes(-1, -2), -1)


def shared_ops(xp: Any) -> dict[str, Callable]:
    """What torch and jax.numpy spell alike."""

    def of_values(f: Callable, a: Any) -> Any:
        w, v = xp.linalg.eigh(a)
        return (v * f(w)[..., None, :]) @ v.mT

    def positive_qr(a: Any) -> Any:
        q, r = xp.linalg.qr(a)
        return q * xp.sign(xp.diagonal(r, 0, -2, -1))[..., None, :]

    def polar(a: Any) -> Any:
        u, _, vh = xp.linalg.svd(a, full_matrices=False)
        return u @ vh

    return {
        "einsum": lambda *xs, spec: xp.einsum(spec, *xs),
        "solve": xp.linalg.solve,
        "cholesky": xp.linalg.cholesky,
        "inv": xp.linalg.inv,
        "det": xp.linalg.det,
        "slogdet": lambda a: xp.linalg.slogdet(a)[1],
        "svd": lambda a: xp.linalg.svd(a, full_matrices=False)[1],
        "qr": positive_qr,
        "sqrtm": lambda a: of_values(xp.sqrt, a),
        "logm": lambda a: of_values(xp.log, a),
        "polar": polar,
        "fft": lambda x, axis: xp.fft.fft(x, None, axis),
        "ifft": lambda x, axis: xp.fft.ifft(x, None, axis),
        "rfft": lambda x, axis: xp.fft.rfft(x, None, axis),
        "irfft": lambda x, axis, n: xp.fft.irfft(x, n, axis),
    }


def torch_ops() -> dict[str, Callable]:
    import torch
    from torch.nn import functional

    def attention(*qkv: Any, causal: bool) -> Any:
        # Its kernel that works in blocks takes only four axes.
        heads = (x.view(*[1] * (4 - x.dim()), *x.shape) for x in qkv)
        y = functional.scaled_dot_product_attention(*heads, is_causal=causal)
        return y.view(qkv[0].shape)

    return shared_ops(torch) | {
        "eigh": lambda a: torch.linalg.eigh(a)[0],
        "lstsq": lambda a, b: torch.linalg.lstsq(a, b, driver="gels").solution,
        "expm": torch.linalg.matrix_exp,
        "conv1d": functional.conv1d,
        "conv3d": functional.conv3d,
        "rms_norm": lambda x, eps: functional.rms_norm(x, x.shape[-1:], eps=eps),
        "attention": attention,
    }


def jax_ops() -> dict[str, Callable]:
    import jax
    import jax.numpy as jnp

    def lstsq(a: Any, b: Any) -> Any:
        q, r = jnp.linalg.qr(a)
        return jax.scipy.linalg.solve_triangular(r, q.mT @ b)

    def conv(x: Any, kernel: Any, stride: Any, padding: Any, dilation: Any, groups: int) -> Any:
        sides = [(width, width) for width in padding]
        return jax.lax.conv_general_dilated(
            x, kernel, stride, sides, rhs_dilation=dilation, feature_group_count=groups
        )

    def attention(q: Any, k: Any, v: Any, causal: bool) -> Any:
        scores = q @ k.mT / q.shape[-1] ** 0.5
        seen = jnp.tri(*scores.shape[-2:], dtype=bool) if causal else True
        return jax.nn.softmax(jnp.where(seen, scores, -jnp.inf)) @ v

    return shared_ops(jnp) | {
        "eigh": lambda a: jnp.linalg.eigh(a, symmetrize_input=False)[0],
        "lstsq": lstsq,
        "expm": jax.scipy.linalg.expm,
        "conv1d": conv,
        "conv3d": conv,
        "rms_norm": lambda x, eps: x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + eps),
        "attention": attention,
    }
