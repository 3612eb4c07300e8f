/* ag_cond. A predicate that C can read picks a branch, whose ops every level then sees. Any other
 * makes an op, whose derivatives are such ops on the derivatives of the branches. Start at
 * `invoke`.
 */
#include "batch/vmap.h"
#include "control/activity.h"
#include "control/divergence.h"
#include "control/repeat.h"
#include "core/rerun.h"
#include "reverse/derived.h"

#include <ambigrad/loops.h>

/* The inner function is the true branch, and the first held one the false. In the op, both also get
 * the predicate, and a false branch that is NULL gives zeros. */
typedef struct {
    ag_labelled_fn base;
    uint64_t tape; /* the number of the level that knows the op's active results, or 0 */
} cond;

static ag_fn *branch_of(const ag_step *step, int k) {
    const cond *self = step->payload;
    return k ? self->base.held[0] : self->base.fn.inner;
}

static cond *cond_new(ag_ctx *ctx, const ag_fn_kind *kind, ag_fn *const *branch) {
    cond *self = branch[0]
                     ? ag_fn_new(ctx, kind, sizeof *self, branch[0]->results, branch[0], AG_NO_ATTR)
                     : NULL;
    if (self) self->base.held[0] = ag_retain(branch[1]);
    return self;
}

static void apply_like(const ag_step *step, ag_fn *const *branch, ag_list in, uint64_t tape,
                       ag_tensor **out) {
    cond *like = cond_new(step->ctx, ((ag_fn *)step->payload)->kind, branch);
    if (!like) return;
    like->tape = tape;
    ag_invoke_as_op(&like->base.fn, step->ctx, in, out);
}

/* Sets each result of `a` to that of `b` where the predicate is false. */
static void select_results(ag_tensor *predicate, ag_tensor **a, ag_tensor *const *b, int count) {
    for (int k = 0; k < count && !predicate->ctx->status; k++)
        if (ag_check_alike(predicate->ctx, k, a[k]->type, b[k]->type))
            a[k] = ag_where(predicate, ag_strong(a[k]), ag_strong(b[k]));
}

/* Outside a recording, only the search for a sparse pattern hides the predicate. It gets both
 * branches. */
static void expand(const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    if (!ag_runs_eagerly(ctx)) {
        ag_dispatch_branch(ctx, branch_of(step, 0), branch_of(step, 1), step->in, out);
        return;
    }
    AG_TEMPORARY(ctx, ag_tensor *, other, step->outputs);
    if (other && ag_invoke_closed(step, NULL, branch_of(step, 0), step->in, out) &&
        branch_of(step, 1) && ag_invoke_closed(step, NULL, branch_of(step, 1), step->in, other))
        select_results(step->in.at[0], out, other, step->outputs);
}

/* Marks the results that are active in either branch. NULL on failure. */
static const bool *find_activity(const ag_step *step, ag_tensor *const *seed,
                                 const ag_level *level) {
    ag_ctx *ctx = step->ctx;
    bool *active = ag_scratch(ctx, (size_t)step->outputs);
    size_t height = ctx->height;
    ag_list x = ag_step_inputs(ctx, (ag_scan_layout){0}, step->in);
    for (int b = 0; active && b < 2 && branch_of(step, b); b++) {
        ag_activity *found =
            ag_activity_new(ctx, branch_of(step, b), (ag_list){seed, step->in.count}, level);
        if (!found || !ag_record(ctx, &found->fn, x, NULL)) break;
        for (int k = 0; k < step->outputs; k++) active[k] |= found->result[k] != 0;
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : active;
}

static void apply_derived(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    ag_fn *branch[] = {ag_derived(step->ctx, branch_of(step, 0), d),
                       ag_derived(step->ctx, branch_of(step, 1), d)};
    apply_like(step, branch, d->in, 0, out);
}

static void push(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    const bool *active = find_activity(step, tangent, NULL);
    if (active) ag_push_series_derived(step, order, tangent, out, out_tangent, apply_derived);
    for (int k = 0; active && k < order * step->outputs; k++)
        if (!active[k % step->outputs]) out_tangent[k] = NULL;
}

static bool retape(ag_level *tape, const ag_step *step, ag_tensor **out) {
    if (((cond *)step->payload)->tape == tape->number) return false;
    const bool *active = find_activity(step, step->in.at, tape);
    ag_fn *branch[] = {branch_of(step, 0), branch_of(step, 1)};
    if (active) apply_like(step, branch, step->in, tape->number, out);
    for (int k = 0; active && k < step->outputs && !step->ctx->status; k++)
        if (!active[k]) out[k] = ag_unwrap(tape, out[k]);
    return true;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    if (ag_check_rerun(p)) ag_pull_derived(p, gradient, apply_derived);
}

/* The op's predicate never has lanes; see `diverge`. */
static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    (void)size;
    assert(!batched[0]);
    AG_TEMPORARY(step->ctx, int64_t, axes, step->in.count);
    if (!axes) return;
    for (int k = 0; k < step->in.count; k++) axes[k] = batched[k] ? 0 : AG_UNMAPPED;
    ag_fn *branch[2];
    for (int k = 0; k < 2; k++)
        branch[k] = ag_vmap_in(step->ctx, branch_of(step, k), (ag_ints){axes, step->in.count});
    apply_like(step, branch, step->in, 0, out);
}

static void invoke_without_predicate(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_invoke(f->inner, ctx, (ag_list){in.at + 1, in.count - 1}, out);
    for (int k = 0; k < f->results; k++) out[k] = ag_strong(out[k]);
}

static ag_fn *ignoring_predicate(ag_ctx *ctx, ag_fn *f) {
    static const ag_fn_kind kind = {.name = "cond", .invoke = invoke_without_predicate};
    return f ? ag_fn_new(ctx, &kind, sizeof *f, f->results, f, AG_NO_ATTR) : NULL;
}

/* The first input is a predicate without lanes. If C can tell that the branch to take is NULL, the
 * results are left as they are. */
static void take(ag_ctx *ctx, ag_fn *const *branch, ag_list in, ag_tensor **out) {
    static const ag_higher_order_kind kind =
        AG_HIGHER_ORDER_KIND("cond", .expand = expand, AG_PUSHES_SERIES(push), .pull = pull,
                             .reads = ag_reads_inputs, .retape = retape, .batch = batch);
    bool holds;
    if (!ag_read_predicate(in.at[0], &holds)) {
        cond *op = cond_new(ctx, &kind.fn, branch);
        if (op) ag_invoke(&op->base.fn, ctx, in, out);
    } else if (branch[!holds]) {
        ag_invoke(branch[!holds], ctx, in, out);
    }
}

/* The lanes may disagree, so each branch runs if any of them takes it. */
static void diverge(ag_ctx *ctx, ag_fn *const *branch, ag_list in, ag_tensor **out) {
    int results = branch[0]->results;
    AG_TEMPORARY(ctx, ag_tensor *, other, results);
    for (int k = 0; other && k < 2; k++) {
        ag_tensor *takes = k ? ag_logical_not(in.at[0]) : in.at[0];
        ag_tensor **x = ag_with_active_values(ctx, takes, in);
        if (!x) return;
        x[0] = ag_most_of_lanes(takes);
        take(ctx, (ag_fn *[]){branch[k], NULL}, (ag_list){x, in.count}, k ? other : out);
    }
    if (!other || ctx->status) return;
    if (out[0] && other[0])
        select_results(in.at[0], out, other, results);
    else if (other[0])
        memcpy(out, other, sizeof *out * (size_t)results);
    else if (!out[0]) /* there are no lanes, but the results still need types */
        ag_invoke(branch[0], ctx, in, out);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (!in.count)
        ag_error(ctx, AG_ERROR_ARGUMENT, "cond", AG_EMPTY, "the first input must be the predicate");
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    ag_fn *branch[] = {ignoring_predicate(ctx, f->inner),
                       ignoring_predicate(ctx, ((cond *)f)->base.held[0])};
    if (!x || !branch[0] || !branch[1]) return;
    x[0] = ag_as_predicate("cond", "the predicate", x[0]);
    if (x[0]) (ag_has_batch(x[0]) ? diverge : take)(ctx, branch, (ag_list){x, in.count}, out);
}

ag_fn *ag_cond(ag_fn *if_true, ag_fn *if_false) {
    static const ag_fn_kind kind = {.name = "cond", .invoke = invoke, .clear = ag_clear_labelled};
    if (!ag_check_pair(kind.name, if_true, if_false)) return NULL;
    if (if_true->results != if_false->results)
        return ag_error(if_true->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY,
                        "the branches have %d and %d results", if_true->results, if_false->results);
    return (ag_fn *)cond_new(if_true->ctx, &kind, (ag_fn *[]){if_true, if_false});
}
