/* Every unary kernel against MPFR. With AG_ACCURACY_TABLE set, the sweep prints its worst errors.
 */
#include "accuracy/formats.h"
#include "accuracy/references.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

/* Derivative `order` of a rule at x, from the kernel whose last output it is. */
static double computed(ag_unary_rule rule, int order, format f, double x) {
    union {
        float narrow;
        double wide;
    } in = {.wide = x}, out = {0};
    if (f.dtype == AG_F32) in.narrow = (float)x;
    char *arg[AG_COMPILED_ORDER + 3] = {(char *)&in};
    arg[order ? order + 2 : 1] = (char *)&out;
    (order ? ag_jet_kernel(rule, order, f.dtype) : ag_unary_kernel(rule, f.dtype))(1, arg, 0);
    return f.dtype == AG_F32 ? out.narrow : out.wide;
}

static double condition_number(exact_function *function, double x) {
    exact y = function(number(x)), step = number(0x1p-70);
    exact moved = function(mul(number(x), sub(number(1), step)));
    double condition = fabs(rounded(over(sub(over(moved, y), number(1)), step)));
    return isfinite(condition) && condition > 1 ? condition : 1;
}

/* In ULP, over the condition number where that exceeds 1. An error that cannot exceed `worst`
 * comes back without that division. An infinity counts as the largest number. */
static double error(format f, exact_function *function, double x, double got, double worst) {
    exact y = function(number(x));
    double wanted = narrowed(f, rounded(y));
    if (isnan(wanted) || isnan(got)) return isnan(wanted) && isnan(got) ? 0 : INFINITY;
    if (isinf(wanted)) return got == wanted ? 0 : INFINITY;
    if (isinf(got)) got = copysign(f.largest, got);
    double ulps = fabs(rounded(over(sub(number(got), y), number(ulp(f, rounded(y))))));
    return ulps > worst ? ulps / condition_number(function, x) : ulps;
}

/* Where some rule or primitive changes its formula, its range or its domain, and where a value has
 * overflowed but its slope has not. */
static const double switches[] = {
    0,     0.3465736, 0.7071068, 0.7853982, 1,      1.4142136, 2.3561945, 3,
    4,     6,         10.3,      14.57,     15,     27.4,      38.75,     40,
    52.25, 88.5,      89.3,      104.5,     125,    128,       128.5,     372.9,
    709.5, 710.3,     745.8,     1024,      1024.5, 6000,      1.6e6,     1e9,
    1e18,  4e36,      4.08e36,   1e37,      0.5,    0.6931472, 0.9990343, 4.828e-4,
    2,     12,        16.970563, 20,        26.6,   8};
enum { switch_count = sizeof switches / sizeof *switches, samples = 3000 };

/* Sample k: the switches with their neighbours, the ends of the range, then random numbers of all
 * magnitudes, of the magnitudes where functions bend and saturate, and close to 1. */
static double sample(rng *r, format f, int k) {
    double sign = k & 1 ? -1 : 1;
    if (k < 6 * switch_count) {
        double point = narrowed(f, switches[k / 6]);
        return sign * point + (k / 2 % 3 - 1) * ulp(f, point) + 0.0;
    }
    if (k < 6 * switch_count + 8) return sign * narrowed(f, f.largest / (1 + k / 2 % 4));
    double least = f.least_exponent - f.digits;
    switch (k / 2 % 8) {
    case 0:
    case 1: return sign * narrowed(f, exp2(random_real(r, least, f.most_exponent)));
    case 2:
        return sign * narrowed(f, 1 + random_real(r, -1, 1) * exp2(-random_real(r, 0, f.digits)));
    case 3: return sign * narrowed(f, random_real(r, 0, 0.75 * f.most_exponent + 10));
    case 4: return sign * narrowed(f, random_real(r, 0, 2));
    default: return sign * narrowed(f, exp2(random_real(r, -7, 5.5)));
    }
}

static double worst_error(ag_unary_rule rule, int order, format f) {
    const reference *ref = &references[rule];
    exact_function *function = order ? ref->slope : ref->value;
    double worst = 0, at = 0;
    rng r = {rule};
    for (int k = 0; function && k < samples; k++) {
        double x = sample(&r, f, k);
        bool pole = (rule == AG_RULE_lgamma || rule == AG_RULE_digamma) && x <= 0 && x == floor(x);
        if (order && pole) continue;
        double found = error(f, function, x, computed(rule, order, f, x), worst);
        if (found > worst) worst = found, at = x;
    }
    cr_expect(worst <= (order || ref->activation ? 16 : 4), "%s %s, order %d: %g ULP at %.17g",
              ref->name, f.name, order, worst, at);
    return worst;
}

Test(accuracy, values_and_slopes_over_the_whole_range) {
    set_precision(128);
    for (ag_unary_rule rule = 0; rule < AG_UNARY_RULE_COUNT; rule++) {
        double worst[] = {worst_error(rule, 0, f32), worst_error(rule, 1, f32),
                          worst_error(rule, 0, f64), worst_error(rule, 1, f64)};
        if (getenv("AG_ACCURACY_TABLE"))
            printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", references[rule].name, worst[0],
                   worst[1], worst[2], worst[3]);
    }
    fflush(stdout);
}

/* Differences of the slope to one side of x. False if they are not finite in the format. */
static bool higher_orders(exact_function *slope, format f, double x, double side, double *d) {
    exact h = number(side * 0x1p-130), at = slope(number(x)), near = slope(add(number(x), h));
    exact far = slope(add(number(x), add(h, h)));
    d[1] = rounded(at), d[2] = rounded(over(sub(near, at), h));
    d[3] = rounded(over(sub(sub(far, near), sub(near, at)), mul(h, h)));
    return fabs(d[1]) + fabs(d[2]) + fabs(d[3]) < f.largest / 16;
}

static void check_higher_orders(ag_unary_rule rule, format f, double x) {
    double d[4], left[4];
    if (!higher_orders(references[rule].slope, f, x, 1, d) ||
        !higher_orders(references[rule].slope, f, x, -1, left))
        return;
    double scale = fabs(d[1]) + fabs(d[2]) + fabs(d[3]);
    /* At a kink the slope or its derivative jumps, and a convention holds instead. */
    if (fabs(d[2]) > 0x1p120 || fabs(d[2] - left[2]) > 1e-6 * (fabs(d[1]) + fabs(d[2]))) return;
    /* The error is relative to the largest order, and grows as a Gaussian's condition does. */
    double growth = 1 + fmin(x * x, 1000);
    double tolerance = growth * (32 * ulp(f, scale) + ldexp(1, f.least_exponent));
    for (int order = 2; order <= 3; order++) {
        double got = computed(rule, order, f, x);
        cr_expect(fabs(got - d[order]) <= tolerance, "%s %s, order %d at %.17g: %.17g, not %.17g",
                  references[rule].name, f.name, order, x, got, d[order]);
    }
}

Test(accuracy, second_and_third_orders_at_zero_and_at_every_switch) {
    set_precision(512);
    for (ag_unary_rule rule = 0; rule < AG_RULE_sign; rule++)
        for (int k = 0; k < 6 * switch_count; k++) {
            if (k < 6 && k != 2) continue; /* beside 0, a difference would cross it */
            check_higher_orders(rule, f32, sample(NULL, f32, k));
            check_higher_orders(rule, f64, sample(NULL, f64, k));
        }
}

Test(accuracy, activations_reach_their_limits_at_infinity) {
    const ag_unary_rule ramps[] = {AG_RULE_relu,      AG_RULE_softplus, AG_RULE_gelu,
                                   AG_RULE_gelu_tanh, AG_RULE_silu,     AG_RULE_mish,
                                   AG_RULE_hard_swish};
    const ag_unary_rule bounded[] = {AG_RULE_tanh,    AG_RULE_erf,  AG_RULE_softsign,
                                     AG_RULE_sigmoid, AG_RULE_erfc, AG_RULE_atan};
    const double right[] = {INFINITY, 1, 0, 0};
    for (int order = 0; order <= AG_COMPILED_ORDER; order++)
        for (int wide = 0; wide < 2; wide++) {
            format f = wide ? f64 : f32;
            for (size_t k = 0; k < sizeof ramps / sizeof *ramps; k++)
                cr_expect(computed(ramps[k], order, f, INFINITY) == right[order] &&
                              computed(ramps[k], order, f, -INFINITY) == 0,
                          "%s %s, order %d", references[ramps[k]].name, f.name, order);
            for (size_t k = 0; k < 2 * sizeof bounded / sizeof *bounded; k++) {
                ag_unary_rule rule = bounded[k / 2];
                double side = k & 1 ? -1 : 1;
                double limit = order ? 0 : computed(rule, 0, f, side * 1e30);
                cr_expect(computed(rule, order, f, side * INFINITY) == limit, "%s %s, order %d",
                          references[rule].name, f.name, order);
            }
        }
}
