/* Compares two exact computations of one derivative: the modes, or a function and its plan.
 * Rounding is told from a fault by trying again nearby: a fault comes back the same. */
#include "check/agree.h"

#include "check/narrow.h"
#include "check/solver_error.h"

enum { TRIALS = 3 };

static double *scaled(ag_ctx *ctx, const double *a, int64_t count, double factor) {
    double *b = a ? ag_doubles(ctx, count) : NULL;
    for (int64_t k = 0; b && k < count; k++) b[k] = a[k] * factor;
    return b;
}

/* A gap at the point `x`, with all seeds multiplied by `factor`, and divided by it again. */
typedef double gap_near(const void *what, const double *x, double factor);

/* One factor for all of x keeps its zeros and ties. */
static bool comes_back(const ag_subject *s, double gap, gap_near *again, const void *what) {
    static const double factor[TRIALS] = {1.375, 0.8125, 1.1875};
    bool same = true;
    for (int k = 0; same && k < TRIALS; k++) {
        size_t height = s->ctx->height;
        const double *x = scaled(s->ctx, s->x, s->n, 1 - (k + 1.3) * 0x1p12 * ag_epsilon(s));
        double other = x ? again(what, x, factor[k]) : NAN;
        same = ag_forgive(s->ctx) && !(fabs(other - gap) > fabs(gap) / 8);
        ag_unwind(s->ctx, height, AG_EMPTY);
    }
    return same;
}

/* A gap that rounding explains passes, unless it is so large that it could hide a fault. */
static void put_down_to_rounding(const ag_subject *s, ag_row *row) {
    row->verdict = row->difference < ag_resolution(s) ? AG_PASSED : AG_UNDECIDED;
    row->tolerance = row->difference;
}

typedef struct {
    const ag_subject *s;
    const double *v, *w;
} seeds;

static double transpose_gap(const void *what, const double *x, double factor) {
    const seeds *t = what;
    const ag_subject *s = t->s;
    double *v = scaled(s->ctx, t->v, s->n, factor), *w = scaled(s->ctx, t->w, s->m, factor);
    double *jv = ag_doubles(s->ctx, s->m), *g = ag_doubles(s->ctx, s->n);
    if (!g || !s->forward(s, x, v, jv) || !s->reverse(s, x, w, g)) return NAN;
    return (ag_dot(w, jv, s->m) - ag_dot(g, v, s->n)) / (factor * factor);
}

static double norm_of_products(const double *a, const double *b, int64_t count) {
    long double sum = 0;
    for (int64_t k = 0; k < count; k++)
        if (a[k] != 0 && b[k] != 0) sum += (long double)a[k] * b[k] * a[k] * b[k];
    return (double)sqrtl(sum);
}

void ag_compare_transpose(const ag_subject *s, const double *v, const double *jv, const double *w,
                          const double *g, ag_finding *finding) {
    double gap = ag_dot(w, jv, s->m) - ag_dot(g, v, s->n);
    double size = norm_of_products(w, jv, s->m) + norm_of_products(g, v, s->n);
    ag_finding_reset(finding, isfinite(gap) ? AG_PASSED : AG_UNDECIDED, AG_NO_CAUSE);
    if (size == 0 || !isfinite(gap)) return;
    finding->row = (ag_row){AG_PASSED, fabs(gap) / size, ag_leeway(s)};
    if (fabs(gap) <= ag_half_precision(s) * size) return;
    /* Two formulas for a slope may differ by the rounding of the value, as in tanh's tail. */
    bool matters = fabs(gap) > 64 * ag_epsilon(s) * norm_of_products(w, s->y, s->m);
    if (!matters || !comes_back(s, gap, transpose_gap, &(seeds){s, v, w})) {
        put_down_to_rounding(s, &finding->row);
        return;
    }
    ag_finding fault = *finding;
    fault.row.verdict = AG_FAILED;
    fault.cause = AG_WRONG_TRANSPOSE;
    ag_narrow_transpose(s, v, w, g, gap, &fault);
    if (ag_entry_agrees(s, &fault)) {
        put_down_to_rounding(s, &finding->row);
        return;
    }
    /* Within the leeway of the sum, one term can still be far outside that of a typical term. */
    double term =
        fault.output < 0 ? 0 : (fault.claimed - fault.expected) * v[fault.input] * w[fault.output];
    double typical = size / sqrt((double)ag_min64(s->n, s->m));
    if (fabs(gap) <= ag_leeway(s) * size && !(fabs(term) > 2 * ag_leeway(s) * typical)) return;
    fault.row.tolerance = fmin(fault.row.tolerance, fault.row.difference);
    *finding = fault;
    /* Each mode may run a solver of its own, as forward and adjoint sensitivities do. */
    ag_allow_solver_leeway(finding);
}

static int64_t image_size(const ag_subject *s, ag_pass pass) {
    return pass == AG_PASS_REVERSE ? s->n : s->m;
}

static const double *seed_of(const ag_subject *s, ag_pass pass) {
    return pass == AG_PASS_VALUE     ? NULL
           : pass == AG_PASS_FORWARD ? ag_relative_direction(s)
                                     : ag_weights(s, NULL);
}

/* What a pass gives, or NULL with the context's error. */
static double *image_of(const ag_subject *s, ag_pass pass, const double *x, const double *seed) {
    ag_subject_pass *run[] = {s->value, s->forward, s->reverse};
    double *image = ag_doubles(s->ctx, image_size(s, pass));
    return image && run[pass](s, x, seed, image) ? image : NULL;
}

static void set_element(ag_finding *finding, ag_pass pass, int64_t k, double found) {
    *(pass == AG_PASS_REVERSE ? &finding->input : &finding->output) = k;
    finding->claimed = found;
}

bool ag_note_non_finite(const ag_subject *s, ag_pass pass, const double *image,
                        ag_finding *finding) {
    for (int64_t k = 0; k < image_size(s, pass); k++) {
        if (isfinite(image[k])) continue;
        if (pass == AG_PASS_FORWARD && (isnan(s->y[k]) || (isinf(s->y[k]) && isnan(image[k]))))
            continue;
        ag_finding_reset(finding, AG_FAILED, AG_NOT_FINITE);
        set_element(finding, pass, k, image[k]);
        return true;
    }
    return false;
}

bool ag_find_non_finite(const ag_subject *s, ag_pass pass, ag_finding *finding) {
    size_t height = s->ctx->height;
    const double *image = image_of(s, pass, s->x, seed_of(s, pass));
    bool found = ag_forgive(s->ctx) && image && ag_note_non_finite(s, pass, image, finding);
    ag_unwind(s->ctx, height, AG_EMPTY);
    return found;
}

void ag_compare_values(const ag_subject *s, ag_finding *finding) {
    ag_finding_reset(finding, AG_PASSED, AG_NO_CAUSE);
    if (ag_note_non_finite(s, AG_PASS_VALUE, s->y, finding)) return;
    size_t height = s->ctx->height;
    /* A sum that threads share may round differently each time, which is no fault. */
    double spread = ag_root_mean_square(s->y, s->m), tolerance = 0x1p8 * ag_epsilon(s);
    for (int trial = 0; trial < TRIALS && !finding->cause; trial++) {
        const double *again = image_of(s, AG_PASS_VALUE, s->x, NULL);
        if (!again) ag_finding_from_error(s->ctx, finding, AG_NOT_DETERMINISTIC);
        for (int64_t i = 0; again && i < s->m && !finding->cause; i++) {
            if (again[i] == s->y[i]) continue;
            double difference = fabs(again[i] - s->y[i]) / (fabs(s->y[i]) + spread);
            finding->row =
                (ag_row){AG_PASSED, fmax(finding->row.difference, difference), tolerance};
            if (difference <= tolerance) continue;
            finding->row.verdict = AG_FAILED;
            finding->cause = AG_NOT_DETERMINISTIC;
            set_element(finding, AG_PASS_VALUE, i, again[i]);
            finding->expected = s->y[i];
        }
        ag_unwind(s->ctx, height, AG_EMPTY);
    }
}

typedef struct {
    const ag_subject *s, *twin;
    ag_pass pass;
    const double *seed;
    int64_t element;
} twins;

static double twin_gap(const void *what, const double *x, double factor) {
    const twins *t = what;
    int64_t count = t->pass == AG_PASS_REVERSE ? t->s->m : t->s->n;
    const double *seed = scaled(t->s->ctx, t->seed, count, factor);
    const double *a = image_of(t->s, t->pass, x, seed), *b = image_of(t->twin, t->pass, x, seed);
    return a && b ? (b[t->element] - a[t->element]) / (seed ? factor : 1) : NAN;
}

static void compare_twins(const ag_subject *s, const ag_subject *twin, ag_pass pass, ag_cause cause,
                          bool strict, ag_finding *finding) {
    ag_ctx *ctx = s->ctx;
    size_t height = ctx->height;
    twins t = {s, twin, pass, seed_of(twin, pass), -1};
    const double *a = image_of(s, pass, s->x, t.seed);
    const double *b = a ? image_of(twin, pass, twin->x, t.seed) : NULL;
    ag_finding_reset(finding, a ? AG_PASSED : AG_SKIPPED, AG_NO_CAUSE);
    if (a && !b) ag_finding_from_error(ctx, finding, cause);
    int64_t count = b ? image_size(s, pass) : 0;
    double spread = strict ? 0 : ag_root_mean_square(a, count), worst = 0;
    /* A slope such as 1 - tanh^2 has the rounding error of its terms. */
    double floor = strict ? 0 : 64 * ag_epsilon(twin);
    for (int64_t k = 0; b && k < count; k++) {
        if (a[k] == b[k] || !isfinite(a[k])) continue;
        double size = fabs(a[k]) + spread, gap = isnan(b[k]) ? INFINITY : fabs(b[k] - a[k]);
        double tolerance = ag_leeway(twin) * size + floor;
        if (gap <= worst * tolerance) continue;
        worst = gap / tolerance;
        t.element = k;
        finding->row = (ag_row){AG_PASSED, gap / (size + floor), tolerance / (size + floor)};
    }
    if (b && worst > 1 && comes_back(twin, b[t.element] - a[t.element], twin_gap, &t)) {
        finding->row.verdict = AG_FAILED;
        finding->cause = cause;
        set_element(finding, pass, t.element, b[t.element]);
        finding->expected = a[t.element];
        if (t.seed && !strict) ag_narrow_twins(s, twin, pass, t.seed, finding);
    } else if (worst > 1) {
        put_down_to_rounding(twin, &finding->row);
    }
    ag_forgive(ctx);
    ag_unwind(ctx, height, AG_EMPTY);
}

void ag_compare_twins(const ag_subject *s, const ag_subject *twin, ag_pass pass, ag_cause cause,
                      ag_finding *finding) {
    compare_twins(s, twin, pass, cause, false, finding);
    /* A plan cannot see that it is off a pole, so it may give NaN where eagerly a zero hides a
     * slope that has overflowed. */
    if (finding->cause == AG_WRONG_PLAN && pass != AG_PASS_VALUE && isnan(finding->claimed) &&
        !finding->by_error && finding->row.verdict == AG_FAILED)
        finding->cause = AG_NOT_FINITE;
}

ag_verdict ag_same_pass(const ag_subject *a, const ag_subject *b, ag_pass pass) {
    if (a->n != b->n || a->m != b->m) return AG_FAILED;
    ag_finding found;
    compare_twins(a, b, pass, AG_WRONG_SLOPE, true, &found);
    if (found.row.verdict == AG_SKIPPED) compare_twins(b, a, pass, AG_WRONG_SLOPE, true, &found);
    return found.row.verdict;
}
