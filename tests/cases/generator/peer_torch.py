"""The ops and their derivatives in PyTorch. Every order is taken in reverse mode."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

torch.set_num_threads(1)

Op = Callable[..., Tensor]
DTYPES = {"bool": torch.bool, "i64": torch.int64, "f64": torch.float64, "c128": torch.complex128}
SAME_NAME = """neg abs square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos
    atan sinh cosh tanh asinh acosh atanh erf erfc floor ceil round relu sigmoid selu add
    sub mul div maximum minimum atan2 hypot logaddexp eq ne lt le gt ge logical_and logical_or
    logical_not where real complex matmul diag_embed""".split()


def array(data: np.ndarray) -> Tensor:
    return torch.tensor(data)


def cast(x: Tensor, dtype: str) -> Tensor:
    return x.to(DTYPES[dtype])


def reduction(function: Op) -> Op:
    """Gather the reduced axes into one last axis, and apply `function` to that."""

    def apply(x: Tensor, keepdims: bool, axes: list[int] | None = None, **rest: int) -> Tensor:
        gone = list(range(x.ndim)) if axes is None else [a % x.ndim for a in axes]
        kept = [a for a in range(x.ndim) if a not in gone]
        rows = x.permute(kept + gone).reshape([x.shape[a] for a in kept] + [-1])
        y = function(rows, **rest)
        return y.reshape([1 if a in gone else n for a, n in enumerate(x.shape)]) if keepdims else y

    return apply


def wrap(index: Tensor, x: Tensor, axis: int) -> Tensor:
    return torch.where(index < 0, index + x.shape[axis], index)


def take_slice(x: Tensor, axis: int, start: int, stop: int, step: int) -> Tensor:
    positions = list(range(x.shape[axis]))[start:stop:step]
    return x.index_select(axis, torch.tensor(positions, dtype=torch.int64))


def pad(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    return F.pad(x.movedim(axis, -1), (before, after)).movedim(-1, axis)


def layer_norm(x: Tensor, eps: float) -> Tensor:
    # F.layer_norm treats its saved statistics as constants at higher orders.
    variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
    return (x - mean) * torch.rsqrt(variance + eps)


def lgamma(x: Tensor) -> Tensor:
    # PyTorch's trigamma has 10 digits near 1 and all of them beyond 20, so recur up to there.
    return torch.lgamma(x + 20) - sum((x + k).abs().log() for k in range(20))


def power(x: Tensor, y: Tensor) -> Tensor:
    # torch.pow loses mixed higher derivatives where y is a small whole number.
    return (y * x.log()).exp() if y.requires_grad else x**y


OPS: dict[str, Op] = {name: getattr(torch, name) for name in SAME_NAME} | {
    "sign": torch.sgn,
    "recip": torch.reciprocal,
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "exp10": lambda x: 10.0**x,
    "lgamma": lgamma,
    "pow": power,
    "log_sigmoid": F.logsigmoid,
    "softplus": lambda x: F.softplus(x, threshold=700),
    "softsign": F.softsign,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "hard_swish": F.hardswish,
    "leaky_relu": lambda x, alpha: F.leaky_relu(x, alpha),
    "elu": F.elu,
    "celu": F.celu,
    "hard_sigmoid": lambda x, alpha, beta: F.hardtanh(alpha * x + beta, 0, 1),
    "affine": lambda x, scale, shift: scale * x + shift,
    "masked_fill": lambda x, mask, value: x.masked_fill(mask, value),
    "clamp": lambda x, low, high: torch.minimum(torch.maximum(x, low), high),
    "stop_gradient": torch.detach,
    "conj": torch.conj_physical,
    "imag": lambda x: x.imag if x.is_complex() else torch.zeros_like(x),
    "sum": reduction(lambda x: x.sum(-1)),
    "mean": reduction(lambda x: x.mean(-1)),
    "prod": reduction(lambda x: x.prod(-1)),
    "max": reduction(lambda x: x.amax(-1)),
    "min": reduction(lambda x: x.amin(-1)),
    "logsumexp": reduction(lambda x: x.logsumexp(-1)),
    "norm": reduction(lambda x: torch.linalg.vector_norm(x, dim=-1)),
    "var": reduction(lambda x, ddof: x.var(-1, correction=ddof)),
    "std": reduction(lambda x, ddof: x.std(-1, correction=ddof)),
    "argmax": lambda x, axis, keepdims: x.argmax(axis, keepdims),
    "argmin": lambda x, axis, keepdims: x.argmin(axis, keepdims),
    "cumsum": lambda x, axis: x.cumsum(axis),
    "softmax": lambda x, axis: x.softmax(axis),
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "layer_norm": layer_norm,
    "cross_entropy": lambda x, labels: F.cross_entropy(x, wrap(labels, x, 1)),
    "reshape": lambda x, shape: x.reshape(shape),
    "broadcast_to": lambda x, shape: x.broadcast_to(shape),
    "permute": lambda x, axes: x.permute(axes),
    "transpose": lambda x, axis0, axis1: x.transpose(axis0, axis1),
    "squeeze": lambda x, axis: x.squeeze(axis),
    "unsqueeze": lambda x, axis: x.unsqueeze(axis),
    "flip": lambda x, axis: x.flip(axis),
    "narrow": lambda x, axis, start, length: x.narrow(axis, start, length),
    "slice": take_slice,
    "diagonal": lambda x: x.diagonal(0, -2, -1),
    "cat": lambda *xs, axis: torch.cat(xs, axis),
    "stack": lambda *xs, axis: torch.stack(xs, axis),
    "roll": lambda x, shift, axis: x.roll(shift, axis),
    "pad": pad,
    "tril": lambda x, k: x.tril(k),
    "triu": lambda x, k: x.triu(k),
    "gather": lambda x, i, axis: x.gather(axis, wrap(i, x, axis)),
    "index_select": lambda x, i, axis: x.index_select(axis, wrap(i, x, axis)),
    "scatter_add": lambda x, i, source, axis: x.scatter_add(axis, wrap(i, x, axis), source),
    "index_add": lambda x, i, source, axis: x.index_add(axis, wrap(i, x, axis), source),
    "conv2d": F.conv2d,
    "conv_transpose2d": F.conv_transpose2d,
    "max_pool2d": lambda x, kernel, stride, padding: F.max_pool2d(x, kernel, stride, padding),
    "avg_pool2d": lambda x, kernel, stride, padding: F.avg_pool2d(x, kernel, stride, padding),
    "solve": torch.linalg.solve,
    "solve_triangular": lambda a, b, lower: torch.linalg.solve_triangular(a, b, upper=not lower),
    "cholesky": lambda a: torch.linalg.cholesky(a.tril() + a.tril(-1).mT),
    "logdet": lambda a: torch.linalg.slogdet(a).logabsdet,
}


def pull_back(y: Tensor, xs: Sequence[Tensor], w: Tensor) -> Sequence[Tensor]:
    if not y.requires_grad:
        return [torch.zeros_like(x) for x in xs]
    return torch.autograd.grad(y, xs, w, create_graph=True, materialize_grads=True)


def rate(y: Tensor, t: Tensor) -> Tensor:
    """dy/dt for a real scalar t: the transpose of the backward pass."""
    probe = torch.zeros_like(y, requires_grad=True)
    (projected,) = pull_back(y, [t], probe)
    return pull_back(projected, [probe], torch.ones_like(t))[0]


def derivatives(
    function: Op, xs: list[np.ndarray], vs: list[np.ndarray], w: np.ndarray
) -> dict[str, Any]:
    """jvp, vjp, hvp and third, each as a list of arrays."""
    t = torch.zeros((), dtype=torch.float64, requires_grad=True)
    moved = [array(x) + t * array(v) for x, v in zip(xs, vs, strict=False)]
    y = function(*moved)
    jvp = rate(y, t)
    vjp = pull_back(y, moved, array(w))
    hvp = [rate(g, t) for g in vjp]
    figures = {"jvp": [jvp], "vjp": vjp, "hvp": hvp, "third": [rate(rate(jvp, t), t)]}
    return {key: [x.clone().numpy(force=True) for x in parts] for key, parts in figures.items()}
