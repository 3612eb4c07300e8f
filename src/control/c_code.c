/* The operand, the user's data and the digest of a call of C code. */
#include "control/c_code.h"

#include "batch/vmap.h"
#include "core/key.h"
#include "ops/view_ops.h"

#include <string.h>

bool ag_check_flat_sizes(ag_ctx *ctx, const char *op, int64_t inputs, ag_type result) {
    if (!ag_usable(ctx) || !ag_check_type(ctx, op, AG_EMPTY, result)) return false;
    return inputs >= 1 || ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY,
                                   "`inputs` must be at least 1, not %lld", (long long)inputs);
}

ag_tensor **ag_flat_operands(const ag_step *step, int64_t n) {
    ag_list in = step->in;
    int64_t count = 0;
    for (int k = 0; k < in.count; k++) count = ag_min64(count + in.at[k]->count, INT64_MAX / 2);
    if (count != n)
        ag_step_error(step, AG_ERROR_SHAPE, in, "it takes %lld numbers, not %lld", (long long)n,
                      (long long)count);
    ag_tensor **part = ag_extended_list(step->ctx, in, 0);
    if (step->ctx->status || !ag_check_real(step->op->name, in)) return NULL;
    for (int k = 0; k < in.count; k++)
        part[k] = ag_reshaped(ag_convert(in.at[k], AG_F64), (ag_type){AG_F64, 1, &in.at[k]->count});
    return step->ctx->status ? NULL : part;
}

ag_tensor *ag_flat_operand(const ag_step *step, int64_t n) {
    ag_tensor **part = ag_flat_operands(step, n);
    if (!part) return NULL;
    return step->in.count == 1 ? part[0] : ag_joined((ag_list){part, step->in.count}, 0);
}

void *ag_copy_of_code(ag_ctx *ctx, const ag_fn *f, size_t bytes) {
    ag_labelled_fn *copy = ag_fn_new(ctx, f->kind, bytes, f->results, NULL, f->ints);
    if (!copy) return NULL;
    memcpy(copy + 1, (const ag_labelled_fn *)f + 1, bytes - sizeof *copy);
    copy->name = ag_retain(((const ag_labelled_fn *)f)->name);
    copy->fn.user = (ag_user){f->user.data, f->user.bytes, ag_retain(f->user.state)};
    return copy;
}

void *ag_with_user_state(ag_ctx *ctx, ag_fn *f, size_t bytes) {
    if (!ctx->user_log || !f->user.bytes) return f;
    ag_fn *copy = ag_copy_of_code(ctx, f, bytes);
    if (copy) copy->user.state = ag_log_call(ctx, f->user);
    return ctx->status ? NULL : copy;
}

bool ag_may_run_once(const ag_step *step) {
    const ag_ctx *ctx = step->ctx;
    ag_tensor *x = ag_current(step->in.at[0]);
    while (x->level && ag_is_batch(x->level)) x = ag_current(x->value);
    return ag_needs_no_rules(x) && !ctx->assumptions && !(ag_runs_eagerly(ctx) && ctx->watches);
}

ag_tensor *ag_slopes_times(ag_tensor *matrix, ag_tensor *v, bool transposed) {
    if (!matrix || !v) return NULL;
    int last = v->rank - 1;
    ag_tensor *terms = ag_chain(matrix, ag_insert_axes(v, last + transposed, 1));
    return ag_sum(terms, AG_AXES(last + !transposed));
}

/* The doubles under all wrappers; NULL if there are none yet, as in a recording. */
static ag_tensor *doubles_of(ag_tensor *x) {
    while (x && x->value) x = x->value;
    return x && !x->level && x->dtype == AG_F64 ? x : NULL;
}

/* Of the upper half of each number's digits, since a parallel sum or an iteration in C code may
 * round differently from run to run. Notes whether one is zero. */
static uint64_t coarse_digest(ag_tensor *x, bool *has_zero) {
    x = doubles_of(x);
    const double *number = x ? ag_data(x) : NULL;
    uint64_t digest = 0;
    for (int64_t k = 0; number && k < x->count; k++) {
        *has_zero = *has_zero || number[k] == 0;
        digest =
            ag_hash_word(digest, (int64_t)(((uint64_t)ag_word_of(number[k]) + (1U << 25)) >> 26));
    }
    return digest;
}

/* Only its results show what C code has read. A value says nothing of a factor that meets a zero,
 * so there a slope counts too. */
uint64_t ag_code_digest(const ag_step *step, ag_tensor *value, ag_sibling *sibling, int64_t seeds) {
    ag_ctx *ctx = step->ctx;
    ag_tensor *x = ag_without_derivatives(step->in.at[0]);
    if (!ag_runs_eagerly(ctx) || !doubles_of(x)) return 0;
    /* A plan of a linearization depends on the data as its point does. */
    if (ctx->user_log) ag_log_body(ctx, step->payload, ((ag_fn *)step->payload)->user);
    bool has_zero = false;
    coarse_digest(x, &has_zero);
    uint64_t digest = coarse_digest(value ? value : sibling(step, x, NULL), &has_zero);
    if (!has_zero || ctx->status) return digest;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < x->rank; d++) shape[d] = d < x->rank - 1 ? x->shape[d] : seeds;
    ag_tensor *seed = ag_sqrt(ag_add(ag_iota(ctx, seeds, 0), 2.0));
    seed = ag_broadcast(ag_convert(seed, AG_F64), (ag_type){AG_F64, x->rank, shape});
    digest += coarse_digest(seed ? sibling(step, x, seed) : NULL, &has_zero);
    ag_forgive(ctx);
    return digest;
}
