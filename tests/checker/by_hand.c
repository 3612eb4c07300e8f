/* Derivatives written in plain C. */
#include "expect.h"
#include "support/random.h"

#include <stdlib.h>

/* Rosenbrock's function of `n` numbers, with derivatives of which one element may be wrong. */
typedef struct {
    int64_t n, wrong;
    double factor;
} problem;

static double rosenbrock(const double *x, void *user) {
    double sum = 0;
    for (int64_t i = 0; i + 1 < ((problem *)user)->n; i++)
        sum += 100 * pow(x[i + 1] - x[i] * x[i], 2) + pow(1 - x[i], 2);
    return sum;
}

static void true_gradient(const double *x, double *g, void *user) {
    for (int64_t i = 0; i + 1 < ((problem *)user)->n; i++) {
        g[i] += -400 * x[i] * (x[i + 1] - x[i] * x[i]) - 2 * (1 - x[i]);
        g[i + 1] += 200 * (x[i + 1] - x[i] * x[i]);
    }
}

static void gradient(const double *x, double *g, void *user) {
    true_gradient(x, g, user);
    g[((problem *)user)->wrong] *= ((problem *)user)->factor;
}

static void product(const double *x, const double *v, double *out, void *user) {
    const problem *p = user;
    for (int64_t i = 0; i + 1 < p->n; i++) {
        double beside = -400 * x[i];
        out[i] += (1200 * x[i] * x[i] - 400 * x[i + 1] + 2) * v[i] +
                  beside * (i == p->wrong ? p->factor : 1) * v[i + 1];
        out[i + 1] += beside * v[i] + 200 * v[i + 1];
    }
}

Test(by_hand, one_wrong_element_of_a_gradient_or_a_hessian_is_found) {
    rng r = {1};
    for (int64_t n = 10; n <= 100000; n *= 10) {
        double *x = malloc(sizeof *x * (size_t)n);
        for (int64_t i = 0; i < n; i++) x[i] = random_real(&r, -2, 2);
        problem p = {n, random_int(&r, 0, n - 2), 1};
        ag_report report;
        cr_expect_eq(ag_check_gradient(rosenbrock, gradient, n, x, &p, &report), AG_OK);
        EXPECT_PASS(report);
        cr_expect_leq(report.evaluations, 30);
        ag_check_hvp(true_gradient, product, n, x, &p, &report);
        EXPECT_PASS(report);
        p.factor = 1.001;
        ag_check_gradient(rosenbrock, gradient, n, x, &p, &report);
        EXPECT_REPORT(report, AG_FAILED, AG_WRONG_SLOPE, "");
        cr_expect_eq(report.entry.input.index, p.wrong);
        cr_expect_float_eq(report.entry.claimed / report.entry.expected, 1.001, 1e-5);
        ag_check_hvp(true_gradient, product, n, x, &p, &report);
        EXPECT_REPORT(report, AG_FAILED, AG_WRONG_SECOND_ORDER, "");
        cr_expect(report.entry.output.index == p.wrong && report.entry.input.index == p.wrong + 1);
        free(x);
    }
}

Test(by_hand, a_gradient_passes_at_the_minimum) {
    ag_report report;
    ag_check_gradient(rosenbrock, gradient, 3, (double[]){1, 1, 1}, &(problem){3, 0, 1}, &report);
    EXPECT_PASS(report);
}

/* Three results of two inputs. `user` is the entry to double, or 6 for columns first, or -1. */
static void map(const double *x, double *y, void *user) {
    (void)user;
    y[0] = x[0] * x[1], y[1] = log(x[0]) + x[1] * 1e-8, y[2] = sqrt(x[1]) * x[0] * x[0];
}

static void jacobian(const double *x, double *out, void *user) {
    double rows[] = {
        x[1], x[0], 1 / x[0], 1e-8, 2 * x[0] * sqrt(x[1]), x[0] * x[0] / 2 / sqrt(x[1])};
    int fault = *(int *)user;
    for (int k = 0; k < 6; k++)
        out[fault == 6 ? k % 2 * 3 + k / 2 : k] = rows[k] * (1 + (k == fault));
}

Test(by_hand, each_entry_of_a_badly_scaled_jacobian) {
    const double x[] = {1e-8, 1e8};
    ag_report report;
    cr_expect_eq(ag_check_jacobian(map, jacobian, 3, 2, x, &(int){-1}, &report), AG_OK);
    EXPECT_PASS(report);
    for (int k = 0; k < 6; k++) {
        ag_check_jacobian(map, jacobian, 3, 2, x, &k, &report);
        EXPECT_REPORT(report, AG_FAILED, AG_WRONG_SLOPE, "");
        cr_expect(report.entry.output.index == k / 2 && report.entry.input.index == k % 2);
    }
    ag_check_jacobian(map, jacobian, 3, 2, x, &(int){6}, &report);
    EXPECT_REPORT(report, AG_FAILED, AG_WRONG_TRANSPOSE, "");
}

/* `value` of x and y, with the slopes `dx` and `dy`; the first is multiplied by `user`. */
#define PAIR(name, value, dx, dy)                                                                  \
    static double name(const double *p, void *user) {                                              \
        double x = p[0], y = p[1];                                                                 \
        return (void)user, (value);                                                                \
    }                                                                                              \
    static void name##_gradient(const double *p, double *g, void *user) {                          \
        double x = p[0], y = p[1];                                                                 \
        (void)x, (void)y, g[0] = *(double *)user * (dx), g[1] = (dy);                              \
    }
#define CHECKED(name, factor, ...)                                                                 \
    checked_pair(name, name##_gradient, factor, (double[]){__VA_ARGS__})

static ag_report checked_pair(ag_c_scalar *f, ag_c_vector *g, double factor, const double *x) {
    ag_report report;
    cr_expect_eq(ag_check_gradient(f, g, 2, x, &factor, &report), AG_OK);
    return report;
}

static int calls;

PAIR(squares, x *x + y * y, 2 * x, 2 * y)
PAIR(logs, log(x) + log(y), 1 / x, 1 / y)
PAIR(waves, sin(x) + cos(y), cos(x), -sin(y))
PAIR(absorbed, exp(x) - 1 + x + y, exp(x) + 1, 1)
PAIR(in_floats, sinf((float)x) * (float)y, cosf((float)x) * y, sinf((float)x))
PAIR(tiny, 1e-30 * x * exp(y), 1e-30 * exp(y), 1e-30 * x * exp(y))
PAIR(drowned, 1e20 + x + y, 1, 1)
PAIR(corner, fabs(x) + y, x > 0 ? 1 : -1, 1)
PAIR(drifting, x + y + 1e-6 * calls++, 1, 1)
PAIR(root, sqrt(x) + y, 0.5 / sqrt(x), 1)

Test(by_hand, scales_and_noise) {
    for (int wrong = 0; wrong < 2; wrong++) {
        double f = wrong ? 1.01 : 1;
        ag_report reports[] = {CHECKED(logs, f, 1e-8, 1e8),    CHECKED(waves, f, 1e-8, 1e8),
                               CHECKED(waves, f, 1e8, 0),      CHECKED(squares, f, 1, 1e3),
                               CHECKED(absorbed, f, 1e-20, 0), CHECKED(tiny, f, 2, 3),
                               CHECKED(in_floats, f, 0.7, 2),  CHECKED(corner, f, 1e-9, 1),
                               CHECKED(root, f, 1e-12, 1),     CHECKED(absorbed, f, 1e-20, 1e-20)};
        for (size_t k = 0; k < sizeof reports / sizeof *reports; k++)
            cr_expect(says(reports[k], wrong ? AG_FAILED : AG_PASSED,
                           wrong ? AG_WRONG_SLOPE : AG_NO_CAUSE, ""),
                      "case %zu", k);
    }
}

Test(by_hand, the_other_verdicts) {
    EXPECT_UNDECIDED(CHECKED(drowned, 2, 1, 1));
    EXPECT_UNDECIDED(CHECKED(squares, -1, 1e-8, 1e8));
    ag_report report = CHECKED(corner, 1, 0, 1);
    EXPECT_REPORT(report, AG_EXPLAINED, AG_KINK, "");
    cr_expect_eq(report.entry.input.index, 0);
    EXPECT_REPORT(CHECKED(drifting, 1, 1, 1), AG_FAILED, AG_NOT_DETERMINISTIC, "");
    EXPECT_REPORT(CHECKED(root, 1, -1, 1), AG_FAILED, AG_NOT_FINITE, "");
    report = CHECKED(root, 1, 0, 1);
    EXPECT_REPORT(report, AG_FAILED, AG_NOT_FINITE, "");
    cr_expect_str_eq(report.entry.input.text, "x[0]");
}

Test(by_hand, bad_arguments_are_named) {
    ag_report r;
    const double x[] = {1, 2};
    cr_expect_eq(ag_check_gradient(squares, NULL, 2, x, NULL, &r), AG_ERROR_ARGUMENT);
    cr_expect(r.verdict == AG_UNDECIDED && strstr(r.detail, "a function is NULL"));
    cr_expect_eq(ag_check_hvp(true_gradient, product, 0, x, NULL, &r), AG_ERROR_ARGUMENT);
    cr_expect(strstr(r.detail, "must be positive"));
    cr_expect_eq(ag_check_jacobian(map, jacobian, INT64_MAX, 2, x, NULL, &r), AG_ERROR_LIMIT);
    cr_expect_eq(ag_check_gradient(squares, squares_gradient, 2, NULL, NULL, &r),
                 AG_ERROR_ARGUMENT);
    cr_expect_eq(ag_check_gradient(squares, squares_gradient, 2, x, NULL, NULL), AG_ERROR_ARGUMENT);
}
