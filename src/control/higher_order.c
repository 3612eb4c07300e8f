/* What all higher-order ops share: how they are dispatched, and how they run a user's function. */
#include "control/higher_order.h"

#include <string.h>

ag_fn *ag_with_label(ag_labelled_fn *self, const char *name) {
    if (!self) return NULL;
    if (name) self->name = ag_name_block(self->fn.ctx, name);
    return self->fn.ctx->status ? NULL : &self->fn;
}

bool ag_check_pair(const char *op, ag_fn *first, ag_fn *second) {
    if (!first && !second) return false;
    ag_ctx *ctx = (first ? first : second)->ctx;
    if (!first || !second)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "a function is NULL");
    return ag_check_alive(ctx, op, "a function", first) &&
           ag_check_alive(ctx, op, "a function", second);
}

void ag_dispatch_function(ag_fn *f, ag_ctx *ctx, ag_list in, const ag_type *type, ag_tensor **out) {
    const ag_op *op = &((const ag_higher_order_kind *)f->kind)->op;
    ag_dispatch(&(ag_step){op, ctx, in, type, f->results, AG_NO_ATTR, f}, out);
}

void ag_invoke_as_op(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    bool known =
        ((const ag_higher_order_kind *)f->kind)->op.like_first_input && in.count && in.at[0];
    ag_dispatch_function(f, ctx, in, known ? &in.at[0]->type : NULL, out);
}

void ag_clear_labelled(ag_ctx *ctx, ag_fn *f) {
    ag_labelled_fn *self = (ag_labelled_fn *)f;
    ag_release(ctx, self->name);
    for (size_t k = 0; k < sizeof self->held / sizeof(ag_fn *); k++) ag_release(ctx, self->held[k]);
}

const char *ag_label_of(const ag_step *step) { return ((ag_labelled_fn *)step->payload)->name; }

void ag_expand_inner(const ag_step *step, ag_tensor **out) {
    ag_invoke_closed(step, NULL, ((ag_fn *)step->payload)->inner, step->in, out);
}

void ag_push_first_order(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                         ag_tensor **out_tangent) {
    step->op->push_series(step, 1, tangent, out, out_tangent);
}

bool ag_check_closed(const ag_step *step, ag_list in, ag_list out) {
    uint64_t highest = 0;
    for (int k = 0; k < in.count; k++) {
        const ag_level *level = ag_current(in.at[k])->level;
        if (level && level->number > highest) highest = level->number;
    }
    for (int k = 0; k < out.count; k++) {
        const ag_level *level = ag_current(out.at[k])->level;
        if (level && level->number > highest && !level->kind->defers)
            return ag_step_error(step, AG_ERROR_STATE, AG_LIST(out.at[k]),
                                 "the function captures a tracked tensor; pass it as an input");
    }
    return true;
}

bool ag_invoke_closed(const ag_step *step, const char *role, ag_fn *f, ag_list in,
                      ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    if (ctx->status) return false;
    if (ag_invoke(f, ctx, in, out)) return ag_check_closed(step, in, (ag_list){out, f->results});
    /* A rule runs far from the call that it belongs to, so the message says whose it is. */
    size_t used = strlen(ctx->message);
    if (role)
        snprintf(ctx->message + used, sizeof ctx->message - used, " (in %s of \"%.64s\")", role,
                 ag_step_name(step));
    return false;
}
