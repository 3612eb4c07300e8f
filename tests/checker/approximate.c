/* Exact derivatives of values that hold only to a tolerance, and slopes too weak to show. */
#include "expect.h"
#include "support/random.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(approximate);

/* A solver's tolerance, and a factor that spoils the exact derivative. */
typedef struct {
    double tolerance, factor;
} setting;

static double anomaly(double mean, double tolerance) {
    double e = mean, last = INFINITY;
    while (fabs(e - last) >= tolerance) last = e, e = mean + 0.5 * sin(e);
    return e;
}

static double kepler(const double *x, void *s) { return anomaly(*x, ((setting *)s)->tolerance); }
static void kepler_slope(const double *x, double *g, void *s) {
    *g = ((setting *)s)->factor / (1 - 0.5 * cos(anomaly(*x, 1e-15)));
}

/* Its number of terms does not depend on x, so it never jumps. */
static double series(const double *x, void *s) {
    double sum = 0, term = *x;
    while (fabs(term) > ((setting *)s)->tolerance * fabs(sum)) sum += term, term /= 2;
    return sum;
}
static void series_slope(const double *x, double *g, void *s) {
    (void)x, *g = 2 * ((setting *)s)->factor;
}

/* y(2) for y' = r y (1 - y) and y(0) = 0.1, by the adaptive method of Bogacki and Shampine. */
static double growth(double r, double y) { return r * y * (1 - y); }
static double logistic(const double *r, void *s) {
    double y = 0.1, h = 0.5, left = 2;
    while (left > 0) {
        h = fmin(h, left);
        double a = growth(*r, y), b = growth(*r, y + h * a / 2), c = growth(*r, y + 0.75 * h * b);
        double next = y + h * (2 * a + 3 * b + 4 * c) / 9;
        double error = h * fabs(-5 * a + 6 * b + 8 * c - 9 * growth(*r, next)) / 72;
        if (error <= ((setting *)s)->tolerance) y = next, left -= h;
        h *= fmin(4, fmax(0.2, 0.9 * cbrt(((setting *)s)->tolerance / error)));
    }
    return y;
}
static void logistic_slope(const double *r, double *g, void *s) {
    double y = 1 / (1 + 9 * exp(-2 * *r));
    *g = ((setting *)s)->factor * 2 * y * (1 - y);
}

static const struct {
    ag_c_scalar *value;
    ag_c_vector *slope;
} solvers[] = {{kepler, kepler_slope}, {series, series_slope}, {logistic, logistic_slope}};

/* At how many of 20 points the check of a solver ends in `verdict`. */
static int count_verdicts(int solver, setting s, ag_verdict verdict) {
    int count = 0;
    for (int k = 0; k < 20; k++) {
        ag_report report;
        ag_check_gradient(solvers[solver].value, solvers[solver].slope, 1,
                          (double[]){0.2 + 0.1 * k}, &s, &report);
        count += report.verdict == verdict;
    }
    return count;
}

/* At a tolerance of 1e-4 the integrator's slope is off by 0.12 %, which is past the stated limit.
 */
Test(approximate, the_exact_gradient_of_a_solver_does_not_fail) {
    for (int solver = 0; solver < 3; solver++)
        for (int digits = solvers[solver].value == logistic ? 5 : 4; digits <= 12; digits++) {
            setting s = {pow(10, -digits), 1};
            cr_expect_eq(count_verdicts(solver, s, AG_FAILED), 0, "solver %d, %d digits", solver,
                         digits);
        }
    cr_expect_eq(count_verdicts(0, (setting){1e-8, 1}, AG_PASSED), 20);
}

Test(approximate, a_wrong_gradient_of_a_solver_does) {
    for (int solver = 0; solver < 3; solver++) {
        cr_expect_eq(count_verdicts(solver, (setting){1e-8, 1.001}, AG_FAILED), 20, "%d", solver);
        cr_expect_eq(count_verdicts(solver, (setting){1e-6, 1.05}, AG_FAILED), 20, "%d", solver);
        cr_expect_eq(count_verdicts(solver, (setting){1e-4, -1}, AG_FAILED), 20, "%d", solver);
    }
}

Test(approximate, a_small_gap_without_a_jump_is_no_pass) {
    ag_report report;
    ag_check_gradient(series, series_slope, 1, (double[]){1}, &(setting){1e-17, 1 + 1e-6}, &report);
    EXPECT_UNDECIDED(report);
    cr_expect(strstr(report.detail, "off by 1.0e-06"), "%s", report.detail);
}

static int foreign_value(const double *x, double *y, void *s) { return *y = kepler(x, s), 0; }
static int foreign_slope(const double *x, double *g, void *s) { return kepler_slope(x, g, s), 0; }

Test(approximate, a_solver_in_foreign_code) {
    for (int k = 0; k < 12; k++) {
        setting s = {k % 2 ? 1e-8 : 1e-6, k < 8 ? 1 : 1.05};
        ag_fn *f = ag_extern(ctx, (ag_extern_callbacks){"kepler", 1, .value = foreign_value,
                                                        .jacobian = foreign_slope, .user = &s});
        ag_report report = checked(f, SCALAR(0.3 + 0.15 * k));
        cr_expect_eq(report.verdict == AG_FAILED, k >= 8, "case %d", k);
    }
}

/* A sum of squares whose last term has a small weight, and that term's slope a factor. */
typedef struct {
    int64_t n;
    double weight, factor;
} weak_term;

static double squares(const double *x, void *user) {
    const weak_term *t = user;
    double sum = 0;
    for (int64_t i = 0; i < t->n; i++) sum += (i + 1 < t->n ? 1 : t->weight) * x[i] * x[i];
    return sum;
}

static void squares_gradient(const double *x, double *g, void *user) {
    const weak_term *t = user;
    for (int64_t i = 0; i < t->n; i++) g[i] = 2 * (i + 1 < t->n ? 1 : t->weight * t->factor) * x[i];
}

static int foreign_squares(const double *x, double *y, void *t) { return *y = squares(x, t), 0; }
static int foreign_gradient(const double *x, double *g, void *t) {
    return squares_gradient(x, g, t), 0;
}

Test(approximate, a_wrong_sign_never_passes_however_weak) {
    rng r = {1};
    for (int64_t n = 2; n <= 20000; n *= 100) {
        ag_tensor *x = random_tensor(&r, ctx, AG_F64, AG_SHAPE(n), 1, 2);
        for (int digits = 2; digits <= 24; digits++) {
            weak_term t = {n, pow(10, -digits), -1};
            bool shows = t.weight > 1e-10 * (double)n;
            ag_report report;
            ag_check_gradient(squares, squares_gradient, n, ag_data(x), &t, &report);
            cr_expect(report.verdict == AG_FAILED || (!shows && report.verdict == AG_UNDECIDED),
                      "%d inputs, %d digits", (int)n, digits);
            cr_expect_eq(report.entry.input.index, n - 1, "%d inputs, %d digits", (int)n, digits);
            ag_extern_callbacks code = {"squares", n, .value = foreign_squares,
                                        .jacobian = foreign_gradient, .user = &t};
            cr_expect_neq(checked(ag_extern(ctx, code), x).verdict, AG_PASSED,
                          "%d inputs, %d digits", (int)n, digits);
            t.factor = 1;
            ag_check_gradient(squares, squares_gradient, n, ag_data(x), &t, &report);
            cr_expect(report.verdict == AG_PASSED || (!shows && report.verdict == AG_UNDECIDED),
                      "%d inputs, %d digits", (int)n, digits);
        }
    }
}

/* Each input is strong in one result and weak in the other. */
static void crossed(const double *x, double *y, void *user) {
    for (int i = 0; i < 2; i++) y[i] = x[i] * x[i] + ((weak_term *)user)->weight * x[1 - i];
}

static void crossed_jacobian(const double *x, double *out, void *user) {
    const weak_term *t = user;
    out[0] = 2 * x[0], out[1] = t->weight, out[2] = t->weight * t->factor, out[3] = 2 * x[1];
}

Test(approximate, a_weak_entry_of_a_jacobian) {
    const struct {
        weak_term t;
        ag_verdict verdict;
    } cases[] = {
        {{2, 1e-9, 1}, AG_PASSED}, {{2, 1e-9, -1}, AG_FAILED}, {{2, 1e-20, -1}, AG_UNDECIDED}};
    for (int k = 0; k < 3; k++) {
        ag_report report;
        ag_check_jacobian(crossed, crossed_jacobian, 2, 2, (double[]){1.5, 1.2},
                          (void *)&cases[k].t, &report);
        cr_expect_eq(report.verdict, cases[k].verdict, "case %d", k);
    }
}

static double cube(double x) { return x * x * x; }
static double cube_slope(double x, double y) { return (void)y, 3 * x * x; }
static double curvature_wrong_at_2(double x, double y) { return (void)y, (x == 2 ? 3 : 6) * x; }
BODY_OF_X(five_sums, ag_mul(5, SUM(CALL(user, x))))

Test(approximate, second_order_reports_give_the_second_derivative_itself) {
    ag_fn *f =
        ag_custom_unary(ctx, (ag_unary_callbacks){"cube", cube, cube_slope, curvature_wrong_at_2});
    ag_tensor *x = REALS(1, 0.5, 3, 2, 7);
    ag_report alone = checked(f, x), summed = checked_around(five_sums, f, x);
    EXPECT_REPORT(alone, AG_FAILED, AG_WRONG_SECOND_ORDER, "cube");
    const ag_entry *entries[] = {&alone.entry, &alone.op.entry, &summed.op.entry, &summed.entry};
    for (int k = 0; k < 4; k++) {
        cr_expect_float_eq(entries[k]->claimed, k < 3 ? 6 : 30, 1e-9, "entry %d", k);
        cr_expect_float_eq(entries[k]->expected, k < 3 ? 12 : 60, 1e-9, "entry %d", k);
    }
    cr_expect_str_eq(alone.entry.output.text,
                     "the gradient of input 0 at [3] (for result 0 at [3])");
}
