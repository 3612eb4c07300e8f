/* Division and the transcendental primitives of complex.inc. Each is a formula over the real
 * functions, which leaves the elements near an overflow or a special value to the C library. */
#define OUTLINED static __attribute__((const, noinline))

typedef double complex scalar_function(double complex a, double complex b);

static double complex scalar_div(double complex a, double complex b) { return a / b; }
static double complex scalar_pow(double complex a, double complex b) {
    if (b == 0) return 1;
    return a == 0 && creal(b) > 0 ? 0 : cpow(a, b);
}
#define SCALAR(name, value)                                                                        \
    static double complex scalar_##name(double complex z, AG_UNUSED double complex b) {            \
        return value;                                                                              \
    }
SCALAR(sqrt, csqrt(z))
SCALAR(exp, cexp(z))
SCALAR(expm1, cexp(z) - 1)
SCALAR(log, clog(z))
SCALAR(log1p, clog(1 + z))
SCALAR(sin, csin(z))
SCALAR(cos, ccos(z))
SCALAR(tanh, ctanh(z))

static __attribute__((cold, noinline)) VEC by_scalars(scalar_function *function, MASK chosen, VEC y,
                                                      VEC a, VEC b) {
    for (int k = 0; k < LANES; k += 2) {
        if (!chosen[k]) continue;
        double complex z = function(__builtin_complex((double)a[k], (double)a[k + 1]),
                                    __builtin_complex((double)b[k], (double)b[k + 1]));
        y[k] = (REAL)creal(z), y[k + 1] = (REAL)cimag(z);
    }
    return y;
}

/* y where both parts of `tame` hold, else the scalar function. */
AG_FLAT VEC unless_wild(MASK tame, VEC y, scalar_function *function, VEC a, VEC b) {
    return AG_V(any)(~tame) ? by_scalars(function, in_either_part(~tame), y, a, b) : y;
}

AG_FLAT VEC from_parts(VEC re, VEC im) { return AG_V(select)(pair(1, 0) != 0, re, im); }
AG_FLAT MASK is_finite(VEC z) { return AG_V(abs)(z) < NUMBER(INFINITY); }
AG_FLAT VEC squared_size(VEC z) { return z * z + swapped(z * z); }
/* Whether a squared size is far from overflow and underflow. */
AG_FLAT MASK is_moderate(VEC size) {
    return (size > NUMBER(BY_TYPE(1e-24, 1e-200))) & (size < NUMBER(BY_TYPE(1e24, 1e200)));
}

OUTLINED VEC div_complex(VEC a, VEC b) {
    VEC size = squared_size(b), y = mul_complex(a, conjugate(b) / size);
    return unless_wild(is_moderate(size) & is_finite(y), y, scalar_div, a, b);
}

/* The larger part of the root is sqrt((|z| + |re|) / 2), in which nothing cancels. */
OUTLINED VEC sqrt_complex(VEC z) {
    VEC size = squared_size(z), re = real_twice(z), im = imag_twice(z);
    VEC large = AG_V(root)(NUMBER(0.5) * (AG_V(root)(size) + AG_V(abs)(re)));
    VEC small = AG_V(abs)(im) / (large + large);
    VEC y = from_parts(AG_V(select)(re < 0, small, large),
                       AG_V(signed_as)(AG_V(select)(re < 0, large, small), im));
    return unless_wild(is_moderate(size), y, scalar_sqrt, z, z);
}

/* cos(im) + i sin(im) */
AG_FLAT VEC turn(VEC im) { return from_parts(AG_V(cos)(im), AG_V(sin)(im)); }

OUTLINED VEC exp_complex(VEC z) {
    VEC y = AG_V(exp)(real_twice(z)) * turn(imag_twice(z));
    return unless_wild(is_finite(y), y, scalar_exp, z, z);
}

/* The real part is expm1(re) cos(im) - 2 sin^2(im / 2). */
OUTLINED VEC expm1_complex(VEC z) {
    VEC re = real_twice(z), im = imag_twice(z), half = AG_V(sin)(NUMBER(0.5) * im);
    VEC y = from_parts(AG_V(expm1)(re), AG_V(exp)(re)) * turn(im) - pair(2, 0) * half * half;
    return unless_wild(is_finite(y), y, scalar_expm1, z, z);
}

/* log(w), given |w|^2 - 1 in a form that keeps its accuracy near w = 1. */
AG_FLAT VEC log_with_excess(VEC w, VEC excess) {
    VEC size = squared_size(w);
    VEC log = AG_V(select)(size > NUMBER(0.5), AG_V(log1p)(excess), AG_V(log)(size));
    return from_parts(NUMBER(0.5) * log, AG_V(atan2)(imag_twice(w), real_twice(w)));
}

OUTLINED VEC log_complex(VEC z) {
    VEC size = AG_V(abs)(z), large = AG_V(larger)(size, swapped(size));
    VEC small = AG_V(smaller)(size, swapped(size));
    VEC y = log_with_excess(z, AG_V(fused)(small, small, (large - 1) * (large + 1)));
    return unless_wild(is_moderate(squared_size(z)), y, scalar_log, z, z);
}

OUTLINED VEC log1p_complex(VEC z) {
    VEC w = z + pair(1, -0.0F), re = real_twice(z), im = imag_twice(z);
    VEC y = log_with_excess(w, AG_V(fused)(im, im, re * (re + 2)));
    return unless_wild(is_moderate(squared_size(w)), y, scalar_log1p, z, z);
}

/* cosh(im) + i sinh(im) */
AG_FLAT VEC boost(VEC im) { return from_parts(AG_V(cosh)(im), AG_V(sinh)(im)); }

OUTLINED VEC sin_complex(VEC z) {
    VEC y = swapped(turn(real_twice(z))) * boost(imag_twice(z));
    return unless_wild(is_finite(y), y, scalar_sin, z, z);
}

OUTLINED VEC cos_complex(VEC z) {
    VEC y = conjugate(turn(real_twice(z)) * boost(imag_twice(z)));
    return unless_wild(is_finite(y), y, scalar_cos, z, z);
}

/* With t = tanh(re), s = sech^2(re): (t + i s sin(im) cos(im)) / (t^2 + s cos^2(im)). */
OUTLINED VEC tanh_complex(VEC z) {
    VEC re = real_twice(z), im = imag_twice(z), t = AG_V(tanh)(re), c = AG_V(cos)(im);
    VEC sc = AG_V(sech2)(re) * c, y = from_parts(t, sc * AG_V(sin)(im)) / (t * t + sc * c);
    return unless_wild(is_finite(y), y, scalar_tanh, z, z);
}

OUTLINED VEC pow_complex(VEC a, VEC b) {
    VEC y = exp_complex(mul_complex(b, log_complex(a)));
    return unless_wild(is_finite(y) & is_moderate(squared_size(a)), y, scalar_pow, a, b);
}
