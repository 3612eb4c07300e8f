/* Implements verdict.h. */
#include "verdict.h"

#include "back_ends.h"

#include <float.h>
#include <math.h>
#include <omp.h>

/* In roundings. A long sum that is taken in another order needs hundreds. */
#define TOLERANCE_F32 256
#define TOLERANCE_F64 4096
#define NOISE 4
#define NOISY_RUNS 16
/* How much further than in the noisy runs an element may move. */
#define SLACK 4

static double rounding_of(const ag_tensor *x) {
    return ag_dtype_of(x) == AG_F32 || ag_dtype_of(x) == AG_C64 ? FLT_EPSILON : DBL_EPSILON;
}

/* It is constant for the derivatives, so their intermediates get the same factor. */
static ag_tensor *with_noise(int step, ag_tensor *x, void *r) {
    (void)step;
    if (!is_floating(ag_dtype_of(x))) return x;
    ag_tensor *factor = ag_affine(random_like(r, x), NOISE * rounding_of(x), 1);
    return ag_add(ag_mul(x, factor), ag_mul(random_like(r, x), rounding_of(x)));
}

static tensors run_eagerly(trial *t, rng *noise) {
    program planted = t->p;
    t->p.after_step = noise ? with_noise : NULL, t->p.user = noise;
    bound_trial b = {t, t->arguments};
    for (int k = 0; noise && k < b.arguments.count; k++)
        b.arguments.at[k] = with_noise(0, b.arguments.at[k], noise);
    tensors in = trial_inputs(&b), results = call_all(trial_function(&b), list_of(&in));
    t->p = planted;
    return results;
}

/* 0 where both are the same infinity or both NaN, and infinite where only one is NaN. */
static ag_tensor *distance(ag_tensor *a, ag_tensor *b) {
    ag_tensor *same = ag_logical_or(ag_eq(a, b), ag_logical_and(ag_isnan(a), ag_isnan(b)));
    ag_tensor *apart = ag_abs(ag_sub(a, b));
    return ag_masked_fill(ag_masked_fill(apart, ag_isnan(apart), INFINITY), same, 0);
}

/* How far noise moves each element of the results. */
static tensors sensitivities(trial *t, const tensors *expected) {
    tensors furthest = *expected;
    for (int k = 0; k < furthest.count; k++) furthest.at[k] = ag_zeros_like(furthest.at[k]);
    ag_mark mark = ag_mark_now(t->p.ctx);
    for (int run = 0; run < NOISY_RUNS; run++) {
        tensors moved = run_eagerly(t, &(rng){run});
        for (int k = 0; k < moved.count; k++)
            furthest.at[k] = ag_maximum(furthest.at[k], distance(moved.at[k], expected->at[k]));
        ag_collect(mark, list_of(&furthest));
    }
    return furthest;
}

static double tolerance_of(ag_tensor *x) {
    return (ag_dtype_of(x) == AG_F32 ? TOLERANCE_F32 : TOLERANCE_F64) * rounding_of(x) *
           largest_part(x);
}

verdict judge(trial *t) {
    ag_ctx *ctx = t->p.ctx;
    verdict v = {{""}, false};
    omp_set_num_threads(t->threads);
    tensors expected = {.count = 0}, sensitivity = {.count = 0};
    if (!ag_status(ctx)) expected = run_eagerly(t, NULL);
    if (ag_status(ctx)) v.fault = say("eager: %s", ag_message(ctx));
    for (back_end which = 0; which < BACK_ENDS && !v.fault.text[0]; which++) {
        tensors got = run_on(which, t, &expected);
        if (ag_status(ctx)) v.fault = say("%s: %s", back_end_names[which], ag_message(ctx));
        for (int k = 0; k < got.count && !v.fault.text[0]; k++) {
            ag_tensor *y = got.at[k], *wanted = expected.at[k];
            double tolerance = tolerance_of(wanted);
            if (!difference(y, wanted, 0, tolerance).text[0]) continue;
            if (!sensitivity.count) sensitivity = sensitivities(t, &expected);
            /* A result that is 0 throughout may be one rounding of terms that have cancelled. */
            ag_tensor *allowed = ag_affine(sensitivity.at[k], SLACK, rounding_of(wanted));
            ag_tensor *excused = ag_le(distance(y, wanted), allowed);
            phrase why = difference(ag_where(excused, wanted, y), wanted, 0, tolerance);
            if (why.text[0]) v.fault = say("%s, result %d: %s", back_end_names[which], k, why.text);
            v.excused = true;
        }
    }
    return v;
}
