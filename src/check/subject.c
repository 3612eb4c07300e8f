/* Findings, and the vectors along which a subject is probed. */
#include "check/subject.h"

#include "core/op.h"

#include <float.h>
#include <string.h>

static const ag_subject *original_of(const ag_subject *s) {
    return ((const ag_subject_copy *)s)->original;
}
static bool original_value(const ag_subject *s, const double *x, const double *seed, double *out) {
    return original_of(s)->value(original_of(s), x, seed, out);
}
static bool original_forward(const ag_subject *s, const double *x, const double *v, double *out) {
    return original_of(s)->forward(original_of(s), x, v, out);
}
static bool original_reverse(const ag_subject *s, const double *x, const double *w, double *out) {
    return original_of(s)->reverse(original_of(s), x, w, out);
}

ag_subject_copy ag_copy_subject(const ag_subject *original) {
    ag_subject_copy copy = {*original, original};
    copy.subject.value = original_value;
    copy.subject.forward = original_forward;
    copy.subject.reverse = original_reverse;
    return copy;
}

void ag_finding_reset(ag_finding *finding, ag_verdict verdict, ag_cause cause) {
    finding->row = (ag_row){verdict, 0, 0};
    finding->cause = cause;
    finding->input = finding->output = -1;
    finding->claimed = finding->expected = finding->left = NAN;
    finding->alone = finding->has_jumps = finding->by_error = false;
    finding->detail[0] = 0;
}

void ag_finding_from_error(ag_ctx *ctx, ag_finding *finding, ag_cause cause) {
    bool lacking = ctx->status == AG_ERROR_DERIVATIVE || ctx->status == AG_ERROR_LIMIT ||
                   (ctx->status == AG_ERROR_STATE && cause == AG_WRONG_PLAN);
    ag_finding_reset(finding, lacking ? AG_SKIPPED : AG_FAILED, lacking ? AG_NO_CAUSE : cause);
    finding->by_error = true;
    memcpy(finding->detail, ctx->message, sizeof finding->detail);
    ag_forgive(ctx);
}

int ag_gravity(ag_verdict verdict) {
    static const int gravity[] = {
        [AG_SKIPPED] = 0, [AG_PASSED] = 1, [AG_UNDECIDED] = 2, [AG_EXPLAINED] = 3, [AG_FAILED] = 4};
    return gravity[verdict];
}

bool ag_row_merge(ag_row *first, ag_row second) {
    bool graver = ag_gravity(second.verdict) > ag_gravity(first->verdict);
    if (graver) *first = second;
    if (first->verdict == AG_PASSED) {
        first->difference = fmax(first->difference, second.difference);
        first->tolerance = fmax(first->tolerance, second.tolerance);
    }
    return graver;
}

void ag_finding_merge(ag_finding *first, const ag_finding *second) {
    if (ag_row_merge(&first->row, second->row)) *first = *second;
}

double ag_largest(const double *a, int64_t count) {
    double largest = 0;
    for (int64_t k = 0; k < count; k++)
        if (isfinite(a[k])) largest = ag_larger(largest, fabs(a[k]));
    return largest;
}

double ag_root_mean_square(const double *a, int64_t count) {
    double largest = ag_larger(ag_largest(a, count), DBL_MIN), shrink = 1 / largest, sum = 0;
    for (int64_t k = 0; k < count; k++)
        if (isfinite(a[k])) sum += (a[k] * shrink) * (a[k] * shrink);
    return count ? largest * sqrt(sum / (double)count) : 0;
}

double ag_dot(const double *a, const double *b, int64_t count) {
    long double sum = 0;
    for (int64_t k = 0; k < count; k++)
        if (a[k] != 0 && b[k] != 0) sum += (long double)a[k] * b[k];
    return (double)sum;
}

double ag_binade(double a) { return ag_number_of(ag_word_of(a) & 0x7ff0000000000000); }

/* A sign and eight bits, in [1, 2), from a linear congruential generator with Knuth's constants. */
static double draw(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    int64_t bits = (int64_t)(*state >> 56);
    return (double)((128 + (bits >> 1)) * (1 - 2 * (bits & 1))) / 128;
}

/* The geometric mean of the sizes that are normal numbers, to a factor of two. */
static double geometric_mean(const double *a, int64_t count) {
    int64_t exponents = 0, terms = 0;
    for (int64_t k = 0; k < count; k++)
        if (isnormal(a[k])) exponents += ag_word_of(fabs(a[k])) >> 52, terms++;
    return terms ? ag_number_of(exponents / terms << 52) : 0;
}

double ag_typical_slope(const double *g, int64_t n) {
    double largest = ag_largest(g, n);
    return largest > 0 ? fmax(geometric_mean(g, n), fmin(largest, 1)) : 1;
}

static bool may_move(const ag_subject *s, int64_t j) {
    return isfinite(s->x[j]) && !(s->holds_huge && ag_is_huge(s, s->x[j]));
}

double *ag_relative_direction(const ag_subject *s) {
    double *v = ag_doubles(s->ctx, s->n), largest = ag_largest(s->x, s->n);
    double tiny = s->single ? FLT_MIN : DBL_MIN, at_zero = largest < tiny ? 1 : fmin(largest, 1);
    uint64_t state = 1;
    for (int64_t j = 0; v && j < s->n; j++) {
        double size = fabs(s->x[j]) < tiny ? at_zero : s->x[j];
        v[j] = may_move(s, j) ? draw(&state) * ag_binade(size) : 0;
    }
    return v;
}

double *ag_balanced_direction(const ag_subject *s, const double *w, const double *g) {
    double *v = ag_doubles(s->ctx, s->n);
    if (!v) return NULL;
    /* Each input should move w.y alike, and by far more than its rounding. */
    double effect = g ? geometric_mean(g, s->n) : 0;
    double visible = s->single ? 1 : 1e-4, shortest = s->single ? 0x1p-4 : 0x1p-16;
    for (int64_t i = 0; g && i < s->m; i++)
        if (w[i] != 0) effect = ag_larger(effect, visible * fabs(w[i] * s->y[i]));
    uint64_t state = 2;
    for (int64_t j = 0; j < s->n; j++) {
        double x = fabs(s->x[j]), size = ag_larger(1, x);
        if (g && fabs(g[j]) * size > effect) size = ag_larger(shortest * x, effect / fabs(g[j]));
        v[j] = may_move(s, j) ? draw(&state) * ag_binade(size) : 0;
    }
    return v;
}

double *ag_long_direction(const ag_subject *s) {
    double *v = ag_doubles(s->ctx, s->n), length = ag_largest(s->y, s->m);
    uint64_t state = 5;
    for (int64_t j = 0; v && j < s->n; j++)
        if (may_move(s, j)) v[j] = draw(&state) * ag_binade(ag_larger(length, fabs(s->x[j])));
    return v;
}

double *ag_weights(const ag_subject *s, const double *jv) {
    double *w = ag_doubles(s->ctx, s->m), range = s->single ? 0x1p30 : 0x1p200;
    uint64_t state = jv ? 3 : 4;
    for (int64_t i = 0; w && i < s->m; i++) {
        double size = fabs(s->y[i]) + (jv ? fabs(jv[i]) : 0);
        if (!isfinite(size)) continue;
        w[i] = draw(&state);
        if (jv && size > 0) w[i] /= ag_binade(size > range ? range : ag_larger(1 / range, size));
    }
    return w;
}
