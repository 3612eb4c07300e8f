/* ag_while. For as long as C can read the condition, the loop is one in C, and every level sees the
 * ops of its steps. Otherwise it is the op of repeat.h. */
#include "control/divergence.h"
#include "control/repeat.h"

#include <ambigrad/loops.h>

/* The inner function is the step, and the held one the condition. */
typedef struct {
    ag_labelled_fn base;
    int64_t most_steps;
} while_loop;

/* The op's state has the condition of each lane too, and then the user's. */
enum { LANE_GOES_ON = AG_STEPS_TAKEN + 1, USER_STATE };

static ag_tensor *condition_at(const while_loop *self, ag_ctx *ctx, ag_list x) {
    ag_tensor *found;
    ag_invoke(self->base.held[0], ctx, x, &found);
    return ag_as_predicate("while", "the condition's result", found);
}

/* Takes a step in the lanes that go on, from the state in `x` to the next. Gives their next
 * condition. If the step is `harmless`, the other lanes may run it on their own values. */
static ag_tensor *advance(const while_loop *self, ag_ctx *ctx, ag_tensor *goes_on, ag_tensor **x,
                          int count, bool harmless) {
    ag_fn *step = self->base.fn.inner;
    ag_tensor **given = harmless ? x : ag_with_active_values(ctx, goes_on, (ag_list){x, count});
    AG_TEMPORARY(ctx, ag_tensor *, y, step->results);
    if (!given || !y || !ag_invoke(step, ctx, (ag_list){given, count}, y)) return NULL;
    for (int k = 0; k < step->results; k++) {
        if (!ag_check_steady(ctx, "while", k, y[k]->type, x[k]->type)) return NULL;
        x[k] = ag_has_batch(goes_on) ? ag_where(goes_on, ag_strong(y[k]), x[k]) : ag_strong(y[k]);
        if (!x[k]) return NULL;
    }
    return condition_at(self, ctx, (ag_list){x, count});
}

/* The step of the op. Its inner function is the while loop, and its integer says whether that has a
 * harmless step. */
static void invoke_step(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int count = in.count - USER_STATE - 1;
    ag_tensor **x = ag_extended_list(ctx, (ag_list){in.at + USER_STATE, count}, 0);
    if (!x) return;
    out[LANE_GOES_ON] =
        advance((while_loop *)f->inner, ctx, in.at[LANE_GOES_ON], x, count, f->ints.at[0]);
    out[AG_GOES_ON] = ag_most_of_lanes(out[LANE_GOES_ON]);
    out[AG_STEPS_TAKEN] = ag_add(in.at[AG_STEPS_TAKEN], 1);
    for (int k = USER_STATE; k < f->results; k++) out[k] = x[k - USER_STATE];
}

/* Whether a step is only loops of a plan, which cannot fail, and in whose derivatives a zero wins
 * over NaN. That is worth finding out only under vmap. */
static bool is_harmless(ag_ctx *ctx, ag_fn *step, ag_list in) {
    bool harmless = false;
    for (int k = 0; k < in.count; k++) harmless |= ag_has_batch(in.at[k]);
    size_t height = ctx->height;
    const ag_graph *graph =
        harmless ? ag_record(ctx, step, ag_step_inputs(ctx, (ag_scan_layout){0}, in), NULL) : NULL;
    for (const ag_vertex *v = graph ? graph->first : NULL; v; v = v->next)
        harmless = harmless && v->kind != AG_CALL && !v->op->impure && !v->op->effects;
    ag_unwind(ctx, height, AG_EMPTY);
    return harmless;
}

static void run_as_op(ag_fn *f, ag_ctx *ctx, ag_tensor *goes_on, ag_list in, ag_tensor **out) {
    static const ag_fn_kind kind = {.name = "while", .invoke = invoke_step};
    ag_scan_layout layout = {USER_STATE + f->results, 0, ((while_loop *)f)->most_steps, false,
                             AG_WHILE_TRUE};
    int count = USER_STATE + in.count + 1;
    ag_fn *step = ag_fn_new(ctx, &kind, sizeof *step, layout.carried, f,
                            AG_INTS(is_harmless(ctx, f->inner, in)));
    ag_fn *op = ag_repeat_op(ctx, step, layout);
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, count + layout.carried);
    if (!op || !x) return;
    x[AG_GOES_ON] = ag_most_of_lanes(x[LANE_GOES_ON] = goes_on);
    x[AG_STEPS_TAKEN] = x[count - 1] = ag_constant(ctx, (ag_type){AG_I64, 0, NULL}, 0);
    memcpy(x + USER_STATE, in.at, sizeof *x * (size_t)in.count);
    if (!ctx->status && ag_check_step_repeats(ctx, "while", step, layout, (ag_list){x, count}) &&
        ag_invoke(op, ctx, (ag_list){x, count}, x + count))
        memcpy(out, x + count + USER_STATE, sizeof *out * (size_t)f->results);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const while_loop *self = (while_loop *)f;
    if (in.count < f->results)
        ag_error(ctx, AG_ERROR_ARGUMENT, "while", in, "%d inputs are too few for a state of %d",
                 in.count, f->results);
    /* The condition stands before the state, so that one list keeps both. */
    ag_tensor **goes_on = ag_extended_list(ctx, AG_EMPTY, 1 + in.count);
    if (!goes_on || ctx->status) return;
    ag_tensor **x = goes_on + 1;
    size_t height = ctx->height;
    for (int k = 0; k < in.count; k++) x[k] = k < f->results ? ag_strong(in.at[k]) : in.at[k];
    *goes_on = condition_at(self, ctx, (ag_list){x, in.count});
    bool any = true;
    for (int64_t taken = 0; ag_read_predicate(ag_most_of_lanes(*goes_on), &any) && any; taken++) {
        if (taken == self->most_steps) ag_refuse_endless_loop(ctx, taken);
        *goes_on = advance(self, ctx, *goes_on, x, in.count, false);
        if (!*goes_on || !ag_unwind(ctx, height, (ag_list){goes_on, 1 + f->results})) return;
    }
    if (!any)
        memcpy(out, x, sizeof *out * (size_t)f->results);
    else if (!ctx->status)
        run_as_op(f, ctx, *goes_on, (ag_list){x, in.count}, out);
}

ag_fn *ag_while(ag_fn *condition, ag_fn *step, int64_t most_steps) {
    static const ag_fn_kind kind = {.name = "while", .invoke = invoke, .clear = ag_clear_labelled};
    if (!ag_check_pair(kind.name, step, condition)) return NULL;
    if (most_steps < 1)
        return ag_error(step->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY,
                        "the bound on the steps must be positive, not %lld", (long long)most_steps);
    if (condition->results != 1)
        return ag_error(step->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY,
                        "the condition must have one result, not %d", condition->results);
    while_loop *self = ag_fn_new(step->ctx, &kind, sizeof *self, step->results, step, AG_NO_ATTR);
    if (!self) return NULL;
    self->base.held[0] = ag_retain(condition);
    self->most_steps = most_steps;
    return &self->base.fn;
}
