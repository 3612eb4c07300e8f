/* Finds activity by a level that tracks what a tape would, and keeps nothing. */
#include "control/activity.h"

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    if (step->op->retape && step->op->retape(level, step, out)) return;
    AG_TEMPORARY(step->ctx, ag_tensor *, value, step->in.count);
    if (!value) return;
    for (int k = 0; k < step->in.count; k++) value[k] = ag_unwrap(level, step->in.at[k]);
    ag_step lower = ag_step_on(step, value);
    if (!ag_dispatch(&lower, out) || !ag_has_derivative(step)) return;
    for (int k = 0; k < step->outputs; k++)
        if (ag_is_floating(out[k]->dtype)) out[k] = ag_wrapper(level, out[k]->type, out[k], NULL);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    static const ag_level_kind kind = {.name = "tape", .apply = apply};
    ag_activity *self = (ag_activity *)f;
    bool pending = self->pending;
    if (pending) self->pending = false;
    ag_level *level = ag_level_begin(ctx, &kind, sizeof *level);
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    if (!level || !x) return;
    for (int k = 0; k < in.count; k++) {
        x[k] = ag_current(in.at[k]);
        if (self->input[k]) x[k] = ag_wrapper(level, x[k]->type, x[k], NULL);
    }
    if (!ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out)) return;
    for (int k = 0; k < f->results; k++) {
        if (pending) self->result[k] = out[k]->level == level;
        out[k] = ag_unwrap(level, out[k]);
    }
}

ag_fn *ag_without_activity(ag_fn *f) { return f->kind->invoke == invoke ? f->inner : f; }

ag_activity *ag_activity_new(ag_ctx *ctx, ag_fn *f, ag_list seed, const ag_level *level) {
    static const ag_fn_kind kind = {.name = "checkpoint", .invoke = invoke};
    size_t marks = (size_t)seed.count + (size_t)f->results;
    ag_activity *self =
        ag_fn_new(ctx, &kind, sizeof *self + marks * sizeof(int64_t), f->results, f, AG_NO_ATTR);
    if (!self) return NULL;
    self->input = (int64_t *)(self + 1);
    self->result = self->input + seed.count;
    self->pending = true;
    for (int k = 0; k < f->results; k++) self->result[k] = true;
    for (int k = 0; k < seed.count; k++)
        self->input[k] = seed.at[k] && (!level || seed.at[k]->level == level);
    return self;
}
