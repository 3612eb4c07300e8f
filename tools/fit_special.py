"""Makes the coefficients of the special functions in include/ambigrad/scalar. Needs mpmath.

Usage: python tools/fit_special.py | clang-format > include/ambigrad/scalar/coefficients.h
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fit_coefficients import Fit, Real, erfcx, mp, solve

Function = Callable[[Real], Real]


def fitted(name: str, target: Function, stop: Real, top: int, bottom: int = 0) -> Fit:
    """A fit from 0 to `stop`, to the same relative error everywhere."""
    return Fit(name, target, lambda x: 1 / abs(target(x)), 0, (stop, stop), ((top, bottom),) * 2)


def of_inverse_square(function: Function) -> Function:
    return lambda u: function(1 / mp.sqrt(u))


def stirling_rest(z: Real) -> Real:
    return z * (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2)


def digamma_rest(z: Real) -> Real:
    return z * z * (mp.log(z) - 1 / (2 * z) - mp.digamma(z))


def trigamma_rest(z: Real) -> Real:
    return z**3 * (mp.psi(1, z) - 1 / z - 1 / (2 * z * z))


def erfc_tail_rest(x: Real) -> Real:
    tail = 1 / (mp.sqrt(mp.pi) * erfcx(x)) - x
    return (1 / (mp.sqrt(mp.pi) * tail) - 1) / x


def erfinv_ratio(w: Real) -> Real:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def scaled_i(order: int, u: Real) -> Real:
    return mp.besseli(order, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u)


def hankel(order: int, part: int, x: Real) -> Real:
    """Part 0 is P, and part 1 is x Q, where J = sqrt(2 / (pi x)) (P cos - Q sin)(phase)."""
    wave = mp.besselk(order, -1j * x) * mp.sqrt(-2j * x / mp.pi) * mp.expj(-x)
    return wave.imag * x if part else wave.real


def damped(name: str, target: Function, first: Real, stop: Real, top: int, bottom: int) -> Fit:
    """Fits R in target(x) = first + x R(x). The first term damps the rounding errors of R."""
    degrees = ((top, bottom),) * 2
    rest, weight = (lambda x: (target(x) - first) / x), (lambda x: abs(x / target(x)))
    return Fit(name, rest, weight, 0, (stop, stop), degrees)


def erfinv_tail(t: Real) -> Real:
    """y - root, where erfc(y) = exp(-root^2) and root = t + 2.625."""
    root = t + 2.625
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) + root * root, root) - root


def i_excess(x: Real) -> Real:
    return x * (mp.besseli(0, x) / mp.besseli(1, x) - 1)


# A fit that is differentiated reaches past the range in which it is used.
# fmt: off
FITS = [
    damped("stirling", of_inverse_square(stirling_rest), mp.mpf(1) / 12, 1, 7, 8),
    fitted("digamma", of_inverse_square(digamma_rest), 1 / 16, 10),
    fitted("trigamma", of_inverse_square(trigamma_rest), 1 / 15, 12),
    replace(fitted("erfc_tail", erfc_tail_rest, 14, 12, 12), start=mp.mpf(-0.5)),
    damped("erfinv", erfinv_ratio, mp.sqrt(mp.pi) / 2, 6.25, 7, 9),
    damped("erfinv_tail", erfinv_tail, erfinv_tail(0), 24.7, 10, 10),
    damped("i0e", lambda x: mp.exp(x) / mp.besseli(0, x), 1, 8, 10, 11),
    damped("i1e", lambda x: x * mp.exp(x) / mp.besseli(1, x), 2, 8, 11, 11),
    replace(fitted("i_excess", i_excess, 21, 15, 15), start=mp.mpf(-0.4)),
    fitted("i0e_far", partial(scaled_i, 0), 1 / 8, 24),
    fitted("i1e_far", partial(scaled_i, 1), 1 / 8, 24),
    fitted("i_excess_far", lambda u: i_excess(1 / u), 1 / 19, 14),
    damped("j0_p", of_inverse_square(partial(hankel, 0, 0)), 1, 1 / 4, 8, 8),
    damped("j0_q", of_inverse_square(partial(hankel, 0, 1)), -1 / 8, 1 / 4, 9, 9),
    damped("j1_p", of_inverse_square(partial(hankel, 1, 0)), 1, 1 / 4, 8, 8),
    damped("j1_q", of_inverse_square(partial(hankel, 1, 1)), 3 / 8, 1 / 4, 9, 9),
]
# fmt: on


def erfc_tail_series(count: int) -> list[Real]:
    """K = sum c[k] / x^(2k + 1) solves K' = 2 K (x + K) - 1."""
    c = [mp.mpf(1) / 2]
    for k in range(count - 1):
        c.append(-(k + 0.5) * c[k] - sum(c[j] * c[k - j] for j in range(k + 1)))
    return c


def bessel_series(order: int, count: int) -> list[Real]:
    """J(x) / x^order in powers of x^2."""
    return [
        (-1) ** k / (2 ** (2 * k + order) * mp.fac(k) * mp.fac(k + order)) for k in range(count)
    ]


SERIES = {
    "sinc_slope": [(-1) ** k * 2 * k / mp.fac(2 * k + 1) for k in range(1, 14)],
    "erfc_tail_far": erfc_tail_series(14),
    "j0": bessel_series(0, 13),
    "j1": bessel_series(1, 13),
    "j1_slope": [(2 * k + 1) * c for k, c in enumerate(bessel_series(1, 14))],
}


def array(name: str, values: list[Real]) -> str:
    numbers = ", ".join(repr(float(v)) for v in values)
    return f"static const AG_UNUSED double ag_{name}_[] = {{{numbers}}};"


def main() -> None:
    print("/* Written by tools/fit_special.py. The constant term comes first. */")
    print("#ifndef AMBIGRAD_SCALAR_COEFFICIENTS_H\n#define AMBIGRAD_SCALAR_COEFFICIENTS_H\n")
    for name, terms in SERIES.items():
        print(array(f"{name}_terms", terms))
    for fit in FITS:
        p, q, error = solve(fit, True)
        print(f"\n/* relative error before rounding: {float(error):.1e} */")
        print(array(f"{fit.name}_terms", p))
        if len(q) > 1:
            print(array(f"{fit.name}_divisor", q))
    print("\n#endif")


if __name__ == "__main__":
    main()
