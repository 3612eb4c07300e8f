"""Fits the polynomials of src/kernels/simd/approximations.inc. Needs mpmath.

Usage: python tools/fit_coefficients.py | clang-format > src/kernels/simd/coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp  # type: ignore[import-not-found, import-untyped, unused-ignore]

Real = Any
POINTS = 120
ROUNDS = 24
mp.mp.dps = 70


@dataclass
class Fit:
    """Approximates `target` by P / Q with Q(0) = 1; `weight` makes its error a relative one."""

    name: str
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    start: Real
    stop: tuple[Real, Real]  # for f32 and f64, as are the degrees
    degrees: tuple[tuple[int, int], tuple[int, int]]


def solve(fit: Fit, wide: bool) -> tuple[list[Real], list[Real], Real]:
    """Gives P, Q and the worst error: linearised least squares, reweighted as Lawson does."""
    top, bottom = fit.degrees[wide]
    nodes = [(1 - mp.cospi((k + 0.5) / POINTS)) / 2 for k in range(POINTS)]
    xs = [fit.start + (fit.stop[wide] - fit.start) * u ** (2 if bottom else 1) for u in nodes]
    ys = [fit.target(x) for x in xs]
    weights = [fit.weight(x) for x in xs]
    emphasis, divisors = [mp.mpf(1)] * POINTS, [mp.mpf(1)] * POINTS
    results = []
    for step in range(ROUNDS):
        scales = [w * mp.sqrt(e) / d for w, e, d in zip(weights, emphasis, divisors, strict=True)]
        rows = list(zip(scales, xs, ys, strict=True))
        columns = [[s * x**k for s, x, _ in rows] for k in range(top + 1)]
        columns += [[-s * y * x**k for s, x, y in rows] for k in range(1, bottom + 1)]
        goal = [s * y for s, _, y in rows]
        gram = mp.matrix([[mp.fdot(a, b) for a in columns] for b in columns])
        found = list(mp.lu_solve(gram, [mp.fdot(a, goal) for a in columns]))
        p, q = found[: top + 1], [mp.mpf(1)] + found[top + 1 :]
        divisors = [mp.polyval(q[::-1], x) for x in xs]
        errors = [
            abs(w * (mp.polyval(p[::-1], x) / d - y))
            for w, x, y, d in zip(weights, xs, ys, divisors, strict=True)
        ]
        results.append((p, q, max(errors)))
        if step >= 3:
            emphasis = [e * error / max(errors) for e, error in zip(emphasis, errors, strict=True)]
    return min(results, key=lambda result: result[2])


def erfcx(x: Real) -> Real:
    return mp.erfc(x) * mp.exp(x * x)


def atanh_rest(z: Real) -> Real:
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


HALF_LN2 = mp.log(2) / 2 * 1.001
OCTANT = (mp.pi / 4 * 1.002) ** 2
# fmt: off
FITS = [
    Fit("expm1", lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / abs(mp.expm1(r)),
        -HALF_LN2, (HALF_LN2, HALF_LN2), ((4, 0), (9, 0))),
    Fit("log1p_unit", atanh_rest, lambda z: z / 2, 0, (0.1112, 0.1112), ((3, 0), (9, 0))),
    Fit("log", atanh_rest, lambda z: z / 2, 0, (0.0295, 0.0295), ((2, 0), (6, 0))),
    Fit("sin", lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z, lambda z: z,
        0, (OCTANT, OCTANT), ((2, 0), (5, 0))),
    Fit("cos", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z,
        0, (OCTANT, OCTANT), ((3, 0), (6, 0))),
    Fit("erfc", lambda x: (1 / erfcx(x) - 1) / x, lambda x: x * erfcx(x),
        0, (10.3, 27.4), ((4, 4), (9, 9))),
    Fit("erf", lambda x: ((1 - erfcx(x)) / x - 2 / mp.sqrt(mp.pi)) / x,
        lambda x: x * x * mp.exp(-x * x) / mp.erf(x), 0, (4, 6), ((2, 3), (6, 7))),
]
# fmt: on


def array(name: str, values: list[Real], wide: bool) -> str:
    numbers = [repr(float(v)) if wide else f"{float(v):.9e}F" for v in values]
    element, suffix = ("double", "f64") if wide else ("float", "f32")
    return f"static const {element} {name}_{suffix}[] = {{{', '.join(numbers)}}};"


def main() -> None:
    print("/* Written by tools/fit_coefficients.py. The constant term comes first. */")
    print("#ifndef AG_KERNELS_SIMD_COEFFICIENTS_H\n#define AG_KERNELS_SIMD_COEFFICIENTS_H")
    for fit in FITS:
        for wide in (False, True):
            p, q, error = solve(fit, wide)
            print(f"\n/* relative error before rounding: {float(error):.1e} */")
            print(array(f"{fit.name}_terms", p, wide))
            if len(q) > 1:
                print(array(f"{fit.name}_divisor", q, wide))
    print("\n#endif")


if __name__ == "__main__":
    main()
