/* A residual F(x) is small only beside the terms of its equation. With J = dF/dx, the tests are
 *
 *     row by row:   |F_i| <= tolerance (|J| |x|)_i;
 *     as a whole:   |F| <= tolerance |J x|, or F is only rounding.
 *
 * For F = A x - b the second is the usual |A x - b| <= tolerance |b|. It refuses a half-solved
 * Poisson equation, whose large terms nearly cancel. J comes from differences, since F may lack a
 * derivative in either mode.
 *
 * No solver finds a root at 0 to a relative accuracy. So a row also passes if a short move of the
 * unknowns changes it a hundred times more than its residual, and changes it linearly: the slopes
 * at x are then those at the root. */
#include "control/root_test.h"

#include "core/error.h"

#include <float.h>

#define PROBES 4
#define MARGIN 100 /* of a move over the error that it excuses, and of its effect over its bend */

typedef struct {
    const ag_vector_map *equation;
    int n;
    const double *x;
    double tolerance;
    double *residual;
    double *along_x, *terms, *row_size; /* roughly J x, |J| |x| and |J| 1 */
    double *excused;                    /* the residual that a row may have near a root at 0 */
    double *move, *point, *change, *far_change;
    uint64_t random;
} test;

/* Sets `change` to F(x + times * move) - F(x). */
static bool find_change(test *t, double times, double *change) {
    for (int i = 0; i < t->n; i++) t->point[i] = t->x[i] + times * t->move[i];
    if (!ag_map_vector(t->equation, t->point, change)) return false;
    for (int i = 0; i < t->n; i++) change[i] -= t->residual[i];
    return true;
}

/* The first probe shrinks x, and so gives J x. */
static bool probe_terms(test *t, bool first) {
    double step = sqrt(t->equation->epsilon);
    for (int i = 0; i < t->n; i++) t->move[i] = t->x[i] * (first ? -1 : ag_probe_entry(&t->random));
    if (!find_change(t, step, t->change)) return false;
    for (int i = 0; i < t->n; i++) {
        ag_keep_largest(&t->terms[i], t->change[i] / step);
        if (first) t->along_x[i] = t->terms[i];
    }
    return true;
}

/* The first probe moves away from 0, where the domain of an equation often ends. */
static bool probe_near_zero(test *t, double distance, bool first) {
    for (int i = 0; i < t->n; i++)
        t->move[i] = first ? copysign(1, t->x[i]) : ag_probe_entry(&t->random);
    if (!find_change(t, distance, t->change) || !find_change(t, 2 * distance, t->far_change))
        return false;
    for (int i = 0; i < t->n; i++) {
        double bend = t->far_change[i] - 2 * t->change[i];
        ag_keep_largest(&t->row_size[i], t->change[i] / distance);
        if (islessequal(MARGIN * fabs(bend), fabs(t->change[i])))
            ag_keep_largest(&t->excused[i], t->change[i] / MARGIN);
    }
    return true;
}

static double ratio(double residual, double size) {
    return residual == 0 ? 0 : size > 0 ? fabs(residual) / size : INFINITY;
}

static ag_root_verdict judge_rows(const test *t) {
    ag_root_verdict verdict = {.accepted = true, .relative = t->tolerance};
    for (int i = 0; i < t->n; i++) {
        double residual = t->residual[i], relative = ratio(residual, t->terms[i]);
        if (isgreater(fabs(residual), t->excused[i]) && isgreater(relative, verdict.relative))
            verdict = (ag_root_verdict){false, i, residual, relative};
    }
    return verdict;
}

/* Each row is divided by its size, which makes it a distance in x. `resolution` is the least one
 * that counts. */
static ag_root_verdict judge_whole(const test *t, double resolution) {
    ag_root_verdict verdict = {0};
    double total = 0, along_x = 0, rounding = 0, worst = 0;
    for (int i = 0; i < t->n; i++) {
        if (!isnormal(t->row_size[i]) || !isfinite(t->residual[i])) continue;
        double distance = fabs(t->residual[i]) / t->row_size[i];
        total += distance;
        along_x += t->along_x[i] / t->row_size[i];
        rounding += resolution + 16 * t->equation->epsilon * t->terms[i] / t->row_size[i];
        if (distance > worst) worst = distance, verdict.equation = i;
    }
    verdict.accepted = total <= t->tolerance * along_x + rounding;
    verdict.residual = t->residual[verdict.equation];
    verdict.relative = ratio(total, along_x);
    return verdict;
}

static ag_root_verdict judge_closely(test *t, const double *guess) {
    /* Unknowns are known no better than this, whatever their size: F may hold constants near 1. */
    double resolution = t->equation->epsilon > DBL_EPSILON ? 1e-6 : 1e-12;
    double largest = ag_largest_entry(t->n, t->x), shortest = MARGIN * resolution;
    double unit = fmin(fmax(largest, ag_largest_entry(t->n, guess)), DBL_MAX);
    double distance = fmax(fmin(t->tolerance, 1) * unit, shortest);
    bool near_zero = MARGIN * largest <= distance;
    for (int k = 0; k < PROBES; k++)
        if (!probe_terms(t, false) || !probe_near_zero(t, distance, k == 0))
            return (ag_root_verdict){0};
    ag_root_verdict whole = judge_whole(t, resolution);
    if (!whole.accepted && !near_zero) return whole;
    /* An unknown in small units is linear only over a shorter move. */
    while (!judge_rows(t).accepted && distance > shortest) {
        distance = fmax(distance / MARGIN, shortest);
        for (int k = 0; k < PROBES; k++)
            if (!probe_near_zero(t, distance, k == 0)) return (ag_root_verdict){0};
    }
    return judge_rows(t);
}

ag_root_verdict ag_test_root(ag_ctx *ctx, const ag_vector_map *equation, const double *guess,
                             const double *x, double tolerance) {
    test t = {equation, equation->n, x, tolerance, .random = 1};
    double **vectors[] = {&t.residual, &t.along_x, &t.terms,  &t.row_size,  &t.excused,
                          &t.move,     &t.point,   &t.change, &t.far_change};
    size_t count = sizeof vectors / sizeof *vectors, n = (size_t)t.n;
    double *memory = ag_own(ctx, ag_block_zeroed(ctx, count * n * sizeof(double), NULL));
    if (!memory) return (ag_root_verdict){0};
    for (size_t k = 0; k < count; k++) *vectors[k] = memory + k * n;
    if (!ag_map_vector(equation, x, t.residual)) return (ag_root_verdict){0};
    /* An answer that is not finite speaks for itself, and a mask may yet drop it. */
    bool finite = ag_all_finite(t.n, x);
    for (int i = 0; i < t.n; i++) {
        if (isfinite(t.residual[i])) continue;
        if (finite) return (ag_root_verdict){false, i, t.residual[i], INFINITY};
        t.residual[i] = NAN;
    }
    if (!probe_terms(&t, true)) return (ag_root_verdict){0};
    /* So far the terms are those of J x, so rows that pass now pass as a whole too. */
    ag_root_verdict verdict = judge_rows(&t);
    return verdict.accepted ? verdict : judge_closely(&t, guess);
}
