/* A function of which a tape keeps only the inputs. Each transform of a checkpoint is a checkpoint
 * of the transformed function, so the memory is saved at every order. */
#include "control/checkpoint.h"

#include "batch/vmap.h"
#include "control/activity.h"
#include "core/rerun.h"
#include "plan/graph.h"
#include "reverse/derived.h"

typedef struct {
    ag_labelled_fn base;
    uint64_t tape; /* the number of the level whose activity the inner function finds, or 0 */
} checkpoint;

/* A checkpoint of `f`, of the same kind as the step's. */
static checkpoint *checkpoint_like(const ag_step *step, ag_fn *f) {
    const ag_fn_kind *kind = ((ag_fn *)step->payload)->kind;
    return f ? ag_fn_new(step->ctx, kind, sizeof(checkpoint), f->results, f, AG_NO_ATTR) : NULL;
}

static void apply_like(const ag_step *step, ag_fn *f, ag_list in, ag_tensor **out) {
    checkpoint *like = checkpoint_like(step, f);
    if (like) ag_invoke_as_op(&like->base.fn, step->ctx, in, out);
}

static void apply_derived(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    apply_like(step, ag_derived(step->ctx, ((ag_fn *)step->payload)->inner, d), d->in, out);
}

/* The same step, on a function that finds its activity. NULL on failure. */
static ag_activity *with_activity(ag_step *step, ag_tensor *const *seed, const ag_level *tape) {
    ag_fn *f = ((ag_fn *)step->payload)->inner;
    ag_activity *activity = ag_activity_new(step->ctx, f, (ag_list){seed, step->in.count}, tape);
    checkpoint *like = step->payload = checkpoint_like(step, (ag_fn *)activity);
    if (like && tape) like->tape = tape->number;
    return like ? activity : NULL;
}

/* Finding the activity costs a little for each op, so an only result is taken to be active. */
static void push(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_step traced = *step;
    const ag_activity *activity = step->outputs > 1 ? with_activity(&traced, tangent, NULL) : NULL;
    if (!step->ctx->status)
        ag_push_series_derived(&traced, order, tangent, out, out_tangent, apply_derived);
    for (int k = 0; activity && k < order * step->outputs; k++)
        if (!activity->result[k % step->outputs]) out_tangent[k] = NULL;
}

static bool retape(ag_level *tape, const ag_step *step, ag_tensor **out) {
    if (step->outputs == 1 || ((checkpoint *)step->payload)->tape == tape->number) return false;
    ag_step traced = *step;
    const ag_activity *activity = with_activity(&traced, step->in.at, tape);
    if (activity && ag_dispatch(&traced, out))
        for (int k = 0; k < step->outputs; k++)
            if (!activity->result[k]) out[k] = ag_unwrap(tape, out[k]);
    return true;
}

/* The same function as its inner one, which notes the digest of its first run. */
typedef struct {
    ag_fn fn;
    uint64_t digest;
} digesting;

static void invoke_digesting(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    digesting *self = (digesting *)f;
    ag_watched_run *run = self->digest ? NULL : ag_watch_begin(ctx);
    if (run) run->takes_rules = true;
    if (ag_invoke(f->inner, ctx, in, out) && run)
        self->digest = ag_digest((ag_list){out, f->results}) + run->rules;
    ag_watch_end(ctx, run);
}

/* The run that the derivative makes anyway usually shows that the function repeats. Another digest
 * proves nothing yet, since a function may act differently under a tape. Two further runs decide
 * then, as one would pass a function that alternates. */
static void pull(const ag_pull *p, ag_tensor **gradient) {
    static const ag_fn_kind kind = {.name = "checkpoint", .invoke = invoke_digesting};
    ag_ctx *ctx = p->step.ctx;
    ag_fn *f = ag_without_activity(((ag_fn *)p->step.payload)->inner);
    digesting *second = ag_fn_new(ctx, &kind, sizeof *second, f->results, f, AG_NO_ATTR);
    ag_pull again = *p;
    if (!(again.step.payload = checkpoint_like(&p->step, (ag_fn *)second))) return;
    /* Without the fence, a plan would share the second evaluation with the first, and keep it all.
     */
    int fence = ag_fence_begin(ctx);
    ag_pull_derived(&again, gradient, apply_derived);
    ag_fence_end(ctx, fence);
    /* Other ranks would not join a run that only this one makes. */
    if (second->digest != p->first->digest && !p->first->ordered && ag_check_rerun(p))
        ag_check_rerun(p);
}

static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    (void)size;
    AG_TEMPORARY(step->ctx, int64_t, axes, step->in.count);
    for (int k = 0; axes && k < step->in.count; k++) axes[k] = batched[k] ? 0 : AG_UNMAPPED;
    ag_fn *f = ((ag_fn *)step->payload)->inner;
    apply_like(step, ag_vmap_in(step->ctx, f, (ag_ints){axes, step->in.count}), step->in, out);
}

#define CHECKPOINT(name)                                                                           \
    AG_HIGHER_ORDER_KIND(name, .expand = ag_expand_inner, AG_PUSHES_SERIES(push), .pull = pull,    \
                         .reads = ag_reads_inputs, .retape = retape, .inlinable = true,            \
                         .batch = batch)

ag_fn *ag_checkpoint_in(ag_ctx *ctx, ag_fn *f, bool segment) {
    static const ag_higher_order_kind kinds[] = {CHECKPOINT("checkpoint"), CHECKPOINT("scan")};
    return f ? ag_fn_new(ctx, &kinds[segment].fn, sizeof(checkpoint), f->results, f, AG_NO_ATTR)
             : NULL;
}

ag_fn *ag_checkpoint(ag_fn *f) { return f ? ag_checkpoint_in(f->ctx, f, false) : NULL; }
