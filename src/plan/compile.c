/* Compiled functions: how a call reaches a plan, and the plan its results' memory. */
#include "plan/compile.h"

#include "core/spans.h"
#include "plan/cache.h"

#include <ambigrad/transforms.h>

/* A captured tensor is known by its block, for which the block's first byte stands. */
static ag_span span_of_block(const void *block) {
    return (ag_span){(uintptr_t)block, (uintptr_t)block + 1};
}

static void list_what_is_read(const ag_plan *plan, ag_ctx *ctx, ag_list in, ag_span_set *read) {
    ag_begin_spans(read);
    for (int k = 0; k < in.count; k++) ag_add_span(ctx, read, ag_span_of(ag_current(in.at[k])));
    for (const ag_capture *c = plan->captures; c; c = c->next)
        ag_add_span(ctx, read, span_of_block(c->memory));
    for (const ag_live_input *x = plan->live; x; x = x->next)
        ag_add_span(ctx, read, ag_span_of(x->view));
    ag_seal_spans(read);
}

/* The tensor in a slot, if the plan can write it directly. */
static ag_tensor *direct_target(const ag_plan *plan, const ag_span_set *read,
                                ag_tensor *const *slot, int k) {
    ag_tensor *target = slot[k];
    /* The usual slot needs none of the checks that may fail. */
    if (target->level || !target->row_major || ag_header_of(target->memory)->constant ||
        !ag_same_type(target->type, plan->result[k]))
        target = ag_slot_target(slot, k, plan->result[k]);
    bool direct = target && target->row_major && !ag_meets_spans(read, ag_span_of(target)) &&
                  !(plan->captures && ag_meets_spans(read, span_of_block(target->memory)));
    return direct ? target : NULL;
}

static void run_into_slots(const ag_plan *plan, ag_ctx *ctx, ag_list in, ag_tensor **slot) {
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, out, plan->results);
    AG_TEMPORARY(ctx, ag_tensor *, pending, plan->results);
    if (!out || !pending) return;
    bool all_direct = true;
    ag_span_set read;
    list_what_is_read(plan, ctx, in, &read);
    for (int k = 0; k < plan->results && !ctx->status; k++) {
        pending[k] = AG_SKIP;
        if (slot[k] == AG_SKIP) continue;
        if (slot[k] && (out[k] = direct_target(plan, &read, slot, k))) {
            ag_note_write(out[k]);
        } else {
            out[k] = ag_tensor_new(ctx, plan->result[k]);
            if (plan->weak_result[k]) ag_weaken(out[k]);
            pending[k] = slot[k];
            all_direct = false;
        }
    }
    ag_free_spans(ctx, &read);
    if (!ctx->status) ag_plan_run(plan, ctx, in.at, out);
    if (!all_direct && !ctx->status) ag_deliver(ctx, out, (ag_slots){pending, plan->results});
    for (int k = 0; k < plan->results; k++) {
        if (slot[k] || ctx->status)
            out[k] = NULL;
        else
            slot[k] = out[k];
    }
    if (ctx->height > height)
        ag_unwind(ctx, height, (ag_list){out, all_direct ? 0 : plan->results});
}

/* Returns whether the call has to go on, since the plan was for other branches. */
static bool try_next_plan(ag_compiled *self, ag_ctx *ctx, ag_list in, ag_tensor **slot,
                          ag_search *search) {
    ag_plan_entry *e = ag_entry_for(self, ctx, in, slot, search);
    if (!e) return false;
    bool before = ag_doubt_path(search->doubted);
    run_into_slots(e->plan, ctx, in, slot);
    bool again = search->doubted && ag_took_wrong_path(ctx, before);
    ag_doubt_path(before);
    if (!again && search->tried > 1) ag_prefer_entry(self, e);
    if (!again && ctx == self->fn.ctx) ag_remember_for_arrays(self, in, e);
    /* The user's code that the plan has called may have written scratch too. */
    for (ag_dependency *d = e->dependencies; d && e->calls_user; d = d->next)
        if (!d->wrapped) ag_accept_scratch(d->known);
    ag_release(ctx, e);
    return again;
}

/* Under a transform, the body runs there instead. */
static bool call(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **slot) {
    if (!ag_plans_can_run(ctx)) return false;
    for (int k = 0; k < in.count; k++)
        if (ag_current(in.at[k])->level) return false;
    ag_search search;
    search.tried = 0;
    while (try_next_plan((ag_compiled *)f, ctx, in, slot, &search)) {
    }
    return true;
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (!call(f, ctx, in, out)) ag_invoke(f->inner, ctx, in, out);
}

static void clear(ag_ctx *ctx, ag_fn *f) {
    ag_compiled *self = (ag_compiled *)f;
    ag_clear_plans(ctx, self);
    pthread_mutex_destroy(&self->lock);
}

static const ag_fn_kind kind = {.name = "compile", .invoke = invoke, .call = call, .clear = clear};

ag_fn *ag_compile_in(ag_ctx *ctx, ag_fn *f) {
    ag_compiled *self = f ? ag_fn_new(ctx, &kind, sizeof *self, f->results, f, AG_NO_ATTR) : NULL;
    if (self) self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return (ag_fn *)self;
}

static void end_of_life(ag_ctx *ctx, void *block) {
    ag_compiled *self = *(ag_compiled **)block;
    ag_clear_plans(ctx, self);
    ag_release(ctx, self);
}

/* A plan holds the functions that it calls, and the user's body may have made one of those from the
 * compiled function itself. Such a cycle would never be freed, so the plans go when the user's
 * handle ends. */
ag_fn *ag_compile(ag_fn *f) {
    if (!f) return NULL;
    AG_HOLD_OR_RETURN(f->ctx, NULL);
    ag_fn *compiled = ag_compile_in(f->ctx, f);
    ag_fn **handle = compiled ? ag_block_new(f->ctx, sizeof compiled, end_of_life) : NULL;
    if (handle) *handle = ag_retain(compiled);
    return ag_own(f->ctx, handle) ? compiled : NULL;
}

bool ag_is_compiled(const ag_fn *f) { return f->kind == &kind; }
