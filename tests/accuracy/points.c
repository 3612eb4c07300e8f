/* The binary rules at their conventions, complex rules against the C library, and order four. */
#include "ops/tensor_instance.h"
#include "support/random.h"

#include <complex.h>
#include <criterion/criterion.h>
#include <math.h>

static bool near(double got, double wanted, double tolerance) {
    return got == wanted || (isnan(got) && isnan(wanted)) ||
           (isfinite(wanted) && fabs(got - wanted) <= tolerance * fabs(wanted));
}

static double power(double a, double b) {
    double y;
    ag_binary_kernel(AG_RULE_pow, AG_F64)(1, (char *[]){(char *)&a, (char *)&b, (char *)&y}, 0);
    return y;
}

Test(points, values_just_below_an_overflow) {
    const double points[][2] = {
        {2, 1024 - 1e-9}, {-pow(1.797693e308, 0.2), 5}, {-1e62, 5}, {0.5, -1024},
        {0, -0x1p-1074},  {INFINITY, 0x1p-1074},        {-0.0, -5}};
    for (size_t k = 0; k < sizeof points / sizeof *points; k++) {
        double a = points[k][0], b = points[k][1];
        cr_expect(near(power(a, b), pow(a, b), 1e-15), "%g to the %g: %g", a, b, power(a, b));
    }
    double x = 2.55e305, y;
    ag_unary_kernel(AG_RULE_lgamma, AG_F64)(1, (char *[]){(char *)&x, (char *)&y}, 0);
    cr_expect(near(y, lgamma(x), 1e-15), "%g", y);
}

Test(points, binary_conventions) {
    const double inf = INFINITY, pi = 3.14159265358979323846;
    const struct {
        ag_binary_rule rule;
        double a, b, y, da, db;
    } points[] = {
        {AG_RULE_chain, 0, inf, 0, inf, 0},
        {AG_RULE_pow, 0, 0, 1, 0, 0},
        {AG_RULE_pow, 0, 0.5, 0, inf, 0},
        {AG_RULE_pow, -inf, 0.5, inf, 0, NAN},
        {AG_RULE_pow, -2, 3, -8, 12, NAN},
        {AG_RULE_maximum, NAN, NAN, NAN, 0.5, 0.5},
        {AG_RULE_minimum, 1, NAN, NAN, 0, 1},
        {AG_RULE_atan2, 0, 0, 0, 0, 0},
        {AG_RULE_atan2, inf, 1, pi / 2, 0, 0},
        {AG_RULE_atan2, 1e200, 1e200, pi / 4, 5e-201, -5e-201},
        {AG_RULE_hypot, 0, 0, 0, 0, 0},
        {AG_RULE_hypot, -inf, 1, inf, -1, 0},
        {AG_RULE_hypot, 3e-300, 4e-300, 5e-300, 0.6, 0.8},
        {AG_RULE_hypot, 1.2e308, 1.6e308, inf, 0.6, 0.8},
        {AG_RULE_hypot, 0x1p-1074, -0x1p-1074, 0x1p-1074, sqrt(0.5), -sqrt(0.5)},
        {AG_RULE_hypot, inf, inf, inf, sqrt(0.5), sqrt(0.5)},
        {AG_RULE_pow, 2, 1024, inf, inf, 0x1p1023 * 1.38629436111989061883},
        {AG_RULE_pow, 0x1p-600, 2.5, 0, 0x1p-900 * 2.5, 0},
        {AG_RULE_logaddexp, -inf, -inf, -inf, 0, 0},
        {AG_RULE_logaddexp, -inf, 2, 2, 0, 1},
        {AG_RULE_logaddexp, inf, inf, inf, 0.5, 0.5},
        {AG_RULE_celu, -inf, 2, -2, 0, 0},
    };
    for (size_t k = 0; k < sizeof points / sizeof *points; k++) {
        double a = points[k].a, b = points[k].b, ta[] = {1, 0}, tb[] = {0, 1}, y[2], d[2];
        char *arg[] = {(char *)&a, (char *)&b, (char *)ta, (char *)tb, (char *)y, (char *)d};
        ag_binary_dual_kernel(points[k].rule, AG_F64)(2, arg, 3);
        cr_expect(near(y[0], points[k].y, 1e-15) && near(d[0], points[k].da, 1e-15) &&
                      near(d[1], points[k].db, 1e-15),
                  "point %zu: %g with slopes %g and %g", k, y[0], d[0], d[1]);
    }
}

typedef long double complex wide;

static wide complex_reference(ag_unary_rule rule, wide z) {
    bool tiny = cabsl(z) < 1e-4;
    switch (rule) {
    case AG_RULE_neg: return -z;
    case AG_RULE_square: return z * z;
    case AG_RULE_recip: return 1 / z;
    case AG_RULE_sqrt: return csqrtl(z);
    case AG_RULE_rsqrt: return 1 / csqrtl(z);
    case AG_RULE_exp: return cexpl(z);
    case AG_RULE_expm1: return tiny ? z + z * z * (12 + z * (4 + z)) / 24 : cexpl(z) - 1;
    case AG_RULE_log: return clogl(z);
    case AG_RULE_log1p: return tiny ? z - z * z * (6 - z * (4 - 3 * z)) / 12 : clogl(1 + z);
    case AG_RULE_sin: return csinl(z);
    case AG_RULE_cos: return ccosl(z);
    default: return ctanhl(z);
    }
}

Test(points, complex_values_at_all_magnitudes) {
    rng r = {2};
    for (ag_unary_rule rule = 0; rule <= AG_RULE_tanh; rule++)
        for (int k = 0; k < 4000; k++) {
            double reach = k & 1 ? 5 : 1000, turn = random_real(&r, -4, 4);
            double complex z = exp2(random_real(&r, -reach, reach)) * cexp(I * turn), y;
            wide wanted = complex_reference(rule, z);
            if (!(cabsl(wanted) > 1e-300 && cabsl(wanted) < 1e300)) continue;
            ag_unary_kernel(rule, AG_C128)(1, (char *[]){(char *)&z, (char *)&y}, 0);
            if (!(cabsl(y - wanted) <= 1e-14 * cabsl(wanted)))
                cr_assert_fail("rule %d at %.17g%+.17gi", rule, creal(z), cimag(z));
        }
}

Test(points, the_slope_of_complex_tanh_keeps_its_tails) {
    for (int re = -800; re <= 800; re += 100) {
        double complex z = re + 0.5 * I, slope;
        ag_jet_kernel(AG_RULE_tanh, 1,
                      AG_C128)(1, (char *[]){(char *)&z, NULL, NULL, (char *)&slope}, 0);
        double complex wanted = (double complex)(1 / (ccoshl(z) * ccoshl(z)));
        cr_expect(cabs(slope - wanted) <= 1e-14 * cabs(wanted), "at %d", re);
    }
}

static double third(ag_unary_rule rule, double x) {
    double y;
    ag_jet_kernel(rule, 3, AG_F64)(1, (char *[]){(char *)&x, NULL, NULL, NULL, NULL, (char *)&y},
                                   0);
    return y;
}

Test(points, order_four_over_tensors_is_the_slope_of_order_three) {
    const double points[] = {-0.6, 0, 0.4, 1.7}, h = 1e-5;
    ag_ctx *ctx = ag_ctx_new(NULL);
    for (ag_unary_rule rule = 0; rule < AG_RULE_sign; rule++)
        for (int k = 0; k < 4; k++) {
            double x = points[k], left = third(rule, x - h), right = third(rule, x + h);
            bool kink = rule == AG_RULE_softsign && x == 0;
            if (kink || !(fabs(right - left) < 0.1 && (x != 0 || fabs(left) < 100))) continue;
            double got = ag_item(ag_expand_unary_order(rule, ag_from(ctx, AG_F64, AG_SCALAR, &x)));
            cr_expect(fabs(got - (right - left) / (2 * h)) <= 1e-6 * (1 + fabs(got)),
                      "rule %d at %g: %g, not %g", rule, x, got, (right - left) / (2 * h));
        }
    cr_expect_eq(ag_status(ctx), AG_OK, "%s", ag_message(ctx));
    ag_ctx_free(ctx);
}
