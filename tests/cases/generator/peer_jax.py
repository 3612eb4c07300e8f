"""The ops and their derivatives in JAX. Higher orders are taken in forward mode."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.special
import numpy as np
from jax import Array, lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # compiling dominates the run time

Op = Callable[..., Array]
Pair = list[int]
DTYPES = {"bool": jnp.bool_, "i64": jnp.int64, "f64": jnp.float64, "c128": jnp.complex128}
IN_NUMPY = """abs sign square sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos
    atan sinh cosh tanh asinh acosh atanh floor ceil round add pow maximum minimum atan2
    logaddexp logical_and logical_or logical_not where conj real imag argmax argmin cumsum reshape
    broadcast_to squeeze flip roll tril triu matmul""".split()
IN_NN = """relu sigmoid log_sigmoid softplus selu silu mish hard_swish elu celu softmax
    log_softmax""".split()
IN_LAX = "neg rsqrt erf erfc lgamma stop_gradient".split()


def array(data: np.ndarray) -> Array:
    return jax.device_put(data)


def cast(x: Array, dtype: str) -> Array:
    return x if x.dtype == DTYPES[dtype] else x.astype(DTYPES[dtype])


def reduction(function: Op) -> Op:
    def apply(x: Array, axes: list[int] | None = None, **rest: Any) -> Array:
        return function(x, axis=None if axes is None else tuple(axes), **rest)

    return apply


def along(x: Array, axis: int, selector: Any) -> tuple[Any, ...]:
    return (slice(None),) * (axis % x.ndim) + (selector,)


def pad(x: Array, axis: int, before: int, after: int) -> Array:
    return jnp.pad(x, [(before, after) if a == axis % x.ndim else (0, 0) for a in range(x.ndim)])


def scatter_add(x: Array, index: Array, source: Array, axis: int) -> Array:
    positions = list(np.indices(index.shape))
    positions[axis] = index
    return x.at[tuple(positions)].add(source)


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def conv2d(x: Array, w: Array, stride: Pair, padding: Pair, dilation: Pair, groups: int) -> Array:
    edges = [(p, p) for p in padding]
    return lax.conv_general_dilated(x, w, stride, edges, None, dilation, None, groups)


def conv_transpose2d(
    x: Array, w: Array, stride: Pair, padding: Pair, dilation: Pair, groups: int
) -> Array:
    channels, per_group, *size = w.shape
    swapped = w.reshape(groups, channels // groups, per_group, *size).swapaxes(1, 2)
    kernel = jnp.flip(swapped.reshape(groups * per_group, channels // groups, *size), (2, 3))
    edges = [(d * (k - 1) - p,) * 2 for d, k, p in zip(dilation, size, padding, strict=False)]
    return lax.conv_general_dilated(x, kernel, (1, 1), edges, stride, dilation, None, groups)


def pool(x: Array, start: float, join: Op, kernel: Pair, stride: Pair, padding: Pair) -> Array:
    edges = [(p, p) for p in (0, 0, *padding)]
    return lax.reduce_window(x, start, join, (1, 1, *kernel), (1, 1, *stride), edges)


def solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    return jax.scipy.linalg.solve_triangular(a, b, lower=lower)


OPS: dict[str, Op] = {
    **{name: getattr(jnp, name) for name in IN_NUMPY},
    **{name: getattr(jax.nn, name) for name in IN_NN},
    **{name: getattr(lax, name) for name in IN_LAX},
    **{name: reduction(getattr(jnp, name)) for name in "sum mean prod max min var std".split()},
    "recip": jnp.reciprocal,
    "exp10": lambda x: jnp.power(10.0, x),
    "softsign": jax.nn.soft_sign,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": lambda x: jax.nn.gelu(x, approximate=True),
    "leaky_relu": lambda x, alpha: jax.nn.leaky_relu(x, alpha),
    "hard_sigmoid": lambda x, alpha, beta: jnp.clip(alpha * x + beta, 0, 1),
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "hypot": lambda x, y: jnp.sqrt(x * x + y * y),  # jnp.hypot's curvature is off at |x| = |y|
    "affine": lambda x, scale, shift: scale * x + shift,
    "eq": jnp.equal,
    "ne": jnp.not_equal,
    "lt": jnp.less,
    "le": jnp.less_equal,
    "gt": jnp.greater,
    "ge": jnp.greater_equal,
    "masked_fill": lambda x, mask, value: jnp.where(mask, value, x),
    "clamp": jnp.clip,
    "complex": lambda re, im: lax.complex(*jnp.broadcast_arrays(re, im)),
    "logsumexp": reduction(jax.nn.logsumexp),
    "norm": reduction(jnp.linalg.vector_norm),
    "layer_norm": lambda x, eps: jax.nn.standardize(x, epsilon=eps),
    "cross_entropy": cross_entropy,
    "permute": jnp.transpose,
    "transpose": lambda x, axis0, axis1: jnp.swapaxes(x, axis0, axis1),
    "unsqueeze": jnp.expand_dims,
    "narrow": lambda x, axis, start, length: x[along(x, axis, slice(start, start + length))],
    "slice": lambda x, axis, start, stop, step: x[along(x, axis, slice(start, stop, step))],
    "diagonal": lambda x: jnp.diagonal(x, 0, -2, -1),
    "cat": lambda *xs, axis: jnp.concatenate(xs, axis),
    "stack": lambda *xs, axis: jnp.stack(xs, axis),
    "pad": pad,
    "diag_embed": lambda x: x[..., None] * np.eye(x.shape[-1]),
    "gather": jnp.take_along_axis,
    "index_select": jnp.take,
    "scatter_add": scatter_add,
    "index_add": lambda x, index, source, axis: x.at[along(x, axis, index)].add(source),
    "conv2d": conv2d,
    "conv_transpose2d": conv_transpose2d,
    "max_pool2d": lambda x, **window: pool(x, -np.inf, lax.max, **window),
    "avg_pool2d": lambda x, **window: pool(x, 0.0, lax.add, **window) / np.prod(window["kernel"]),
    "solve": jnp.linalg.solve,
    "solve_triangular": solve_triangular,
    "cholesky": lambda a: jnp.linalg.cholesky(jnp.tril(a) + jnp.tril(a, -1).mT),
    "logdet": lambda a: jnp.linalg.slogdet(a).logabsdet,
}


def derivatives(
    function: Op, xs: list[np.ndarray], vs: list[np.ndarray], w: np.ndarray
) -> dict[str, Any]:
    """jvp, vjp, hvp and third, each as a list of arrays."""
    points, tangents = tuple(map(array, xs)), tuple(map(array, vs))

    def rate(f: Op) -> Op:
        return lambda *at: jax.jvp(f, at, tangents)[1]

    def pull_back(*at: Array) -> tuple[Array, ...]:
        return jax.vjp(function, *at)[1](array(np.conj(w)))

    # JAX transposes without conjugating, so steepest ascent is conj(vjp(conj(w))).
    vjp, hvp = jax.jvp(pull_back, points, tangents)
    return {
        "jvp": [np.asarray(rate(function)(*points))],
        "vjp": [np.conj(np.asarray(g)) for g in vjp],
        "hvp": [np.conj(np.asarray(g)) for g in hvp],
        "third": [np.asarray(rate(rate(rate(function)))(*points))],
    }
