"""from_python.py LIBRARY: a gradient by the shared library, through ctypes, on NumPy's memory."""

from __future__ import annotations

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

AG_F64 = 3


class Span(ctypes.Structure):
    """ag_list, ag_ints and ag_slots are each a pointer and a count."""

    _fields_ = [("at", c_void_p), ("count", c_int)]


BODY = ctypes.CFUNCTYPE(c_void_p, Span, c_void_p)
SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "ag_ctx_new": (c_void_p, c_void_p),
    "ag_ctx_free": (None, c_void_p),
    "ag_message": (c_char_p, c_void_p),
    "ag_wrap": (c_void_p, c_void_p, c_int, Span, c_void_p),
    "ag_matmul": (c_void_p, c_void_p, c_void_p),
    "ag_tanh": (c_void_p, c_void_p),
    "ag_function": (c_void_p, c_void_p, BODY, c_void_p),
    "ag_grad": (c_void_p, c_void_p, Span),
    "ag_compile": (c_void_p, c_void_p),
    "ag_call": (c_int, c_void_p, Span, Span),
}


def load(path: str, signatures: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def span(kind: Any, *items: int) -> Span:
    return Span(ctypes.cast((kind * len(items))(*items), c_void_p), len(items))


def main() -> int:
    ag = load(sys.argv[1], SIGNATURES)
    ctx = ag.ag_ctx_new(None)

    def wrap(array: np.ndarray[Any, Any]) -> int:
        assert array.dtype == np.float64 and array.flags.c_contiguous
        return ag.ag_wrap(ctx, AG_F64, span(c_int64, *array.shape), array.ctypes.data)

    @BODY
    def energy(inputs: Span, _: int) -> int:
        """|tanh(a x)|^2. Under ag_compile, Python runs it only once."""
        x, a = ctypes.cast(inputs.at, POINTER(c_void_p))[:2]
        y = ag.ag_tanh(ag.ag_matmul(a, x))
        return ag.ag_matmul(y, y)

    slope = ag.ag_compile(ag.ag_grad(ag.ag_function(ctx, energy, None), span(c_int64, 0)))
    x, a, gradient = np.linspace(-1, 2, 3), np.cos(np.arange(12.0)).reshape(4, 3), np.empty(3)
    if ag.ag_call(slope, span(c_void_p, wrap(x), wrap(a)), span(c_void_p, wrap(gradient))):
        sys.exit(ag.ag_message(ctx).decode())
    ag.ag_ctx_free(ctx)

    by_hand = a.T @ (2 * np.tanh(a @ x) / np.cosh(a @ x) ** 2)
    print("ambigrad:", gradient, "\nby hand: ", by_hand)
    return 0 if np.allclose(gradient, by_hand, rtol=1e-12, atol=0) else 1


if __name__ == "__main__":
    sys.exit(main())
