/* What all kinds of function share, and the kind that runs a user's body. */
#include "core/function.h"

#include <string.h>

/* A body that reads past its inputs then finds NULL, which the next op reports. */
#define INPUT_PADDING 16
#define MOST_RESULTS (1 << 24)

static void invoke_collected(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    (void)f, (void)in, (void)out;
    ag_refuse_collected(ctx, "call", "the function");
}

static void finalize(ag_ctx *ctx, void *block) {
    static const ag_fn_kind collected = {.name = "collect", .invoke = invoke_collected};
    ag_fn *f = block;
    if (f->kind->clear) f->kind->clear(ctx, f);
    ag_release(ctx, f->inner);
    ag_release(ctx, f->user.state);
    f->kind = &collected, f->inner = NULL, f->user = (ag_user){0};
}

void *ag_fn_new(ag_ctx *ctx, const ag_fn_kind *kind, size_t bytes, int64_t results, ag_fn *inner,
                ag_ints ints) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    if (inner && !ag_check_alive(ctx, kind->name, "the function", inner)) return NULL;
    if (ints.count < 0 || (ints.count && !ints.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY, "a list is malformed");
    if (results < 1 || results > MOST_RESULTS)
        return ag_error(ctx, results < 1 ? AG_ERROR_ARGUMENT : AG_ERROR_LIMIT, kind->name, AG_EMPTY,
                        "a function has 1 to %d results, not %lld", MOST_RESULTS,
                        (long long)results);
    if (inner && inner->depth >= AG_MAX_NESTING)
        return ag_error(ctx, AG_ERROR_LIMIT, kind->name, AG_EMPTY,
                        "transforms nest past the limit of %d", AG_MAX_NESTING);
    ag_fn *f = ag_block_zeroed(ctx, bytes + sizeof(int64_t) * (size_t)ints.count, finalize);
    if (!f) return NULL;
    int64_t *copy = (int64_t *)((char *)f + bytes);
    for (int k = 0; k < ints.count; k++) copy[k] = ints.at[k];
    *f = (ag_fn){kind, ctx, (int)results, ag_retain(inner), {copy, ints.count}, 0, {0}};
    f->depth = inner ? inner->depth + 1 : 0;
    return ag_own(ctx, f);
}

void *ag_transform_new(ag_ctx *ctx, const ag_fn_kind *kind, size_t bytes, int64_t results, ag_fn *f,
                       ag_ints wrt) {
    if (wrt.count < 1 || !wrt.at)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY, "no input is to vary");
    for (int k = 0; k < wrt.count; k++) {
        bool repeated = false;
        for (int j = 0; j < k; j++) repeated = repeated || wrt.at[j] == wrt.at[k];
        if (wrt.at[k] < 0 || wrt.at[k] > INT32_MAX || repeated)
            return ag_error(ctx, AG_ERROR_ARGUMENT, kind->name, AG_EMPTY,
                            "position %lld in wrt is %s", (long long)wrt.at[k],
                            repeated ? "repeated" : "out of range");
    }
    return ag_fn_new(ctx, kind, bytes, results, f, wrt);
}

ag_tensor **ag_primal_inputs(const ag_fn *f, ag_ctx *ctx, ag_list in, int extra) {
    int count = in.count - extra;
    for (int k = 0; k < f->ints.count; k++)
        if (f->ints.at[k] >= count)
            return ag_error(ctx, AG_ERROR_ARGUMENT, f->kind->name, in,
                            "input %lld is to vary, so at least %lld tensors are needed, not %d",
                            (long long)f->ints.at[k], (long long)f->ints.at[k] + 1 + extra,
                            in.count);
    return ag_extended_list(ctx, (ag_list){in.at, count}, 0);
}

bool ag_invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    memset(out, 0, sizeof *out * (size_t)f->results);
    if (ctx->status) return false;
    if (ctx->calls >= 4 * AG_MAX_NESTING)
        return ag_error(ctx, AG_ERROR_LIMIT, "call", AG_EMPTY, "calls nest past the limit of %d",
                        4 * AG_MAX_NESTING);
    size_t floor = ctx->floor, height = ctx->floor = ctx->height;
    ctx->calls++;
    f->kind->invoke(f, ctx, in, out);
    ctx->calls--;
    ctx->floor = floor;
    for (int k = 0; k < f->results && !ctx->status; k++) {
        if (out[k] && !ag_check_alive(ctx, "call", "a result of the function", out[k])) break;
        if (out[k] && out[k]->ctx == ctx)
            out[k] = ag_current(out[k]);
        else
            ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY, "result %d of the function %s", k,
                     out[k] ? "belongs to another context" : "is NULL; was an input left out?");
    }
    ag_unwind_to_results(ctx, height, out, f->results);
    /* The levels that the body left open have ended with it. */
    for (int k = 0; k < f->results; k++) out[k] = ctx->status ? NULL : ag_current(out[k]);
    return !ctx->status;
}

typedef struct {
    ag_fn fn;
    ag_body *body;
    ag_body_n *body_n;
} closure;

static void invoke_closure(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const closure *self = (closure *)f;
    in.at = ag_extended_list(ctx, in, INPUT_PADDING);
    if (ctx->user_log) ag_log_body(ctx, f, f->user);
    if (ctx->status) return;
    if (self->body)
        AG_CALL_BACK(out[0] = self->body(in, f->user.data));
    else
        AG_CALL_BACK(self->body_n(in, out, f->user.data));
    ag_notice_intrusion(ctx);
    ag_quarantine_scope(ctx, ctx->floor, AG_AFTER_BODY, (size_t)ctx->calls);
}

static ag_fn *closure_new(ag_ctx *ctx, ag_body *body, ag_body_n *body_n, int results, void *user) {
    static const ag_fn_kind kind = {.name = "function", .has_user = true, .invoke = invoke_closure};
    if (ctx && !body && !body_n)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "function", AG_EMPTY, "the body is NULL");
    closure *self = ag_fn_new(ctx, &kind, sizeof *self, results, NULL, AG_NO_ATTR);
    if (!self) return NULL;
    self->body = body;
    self->body_n = body_n;
    self->fn.user.data = user;
    return &self->fn;
}

ag_fn *(ag_function)(ag_ctx *ctx, ag_body *body, void *user) {
    return closure_new(ctx, body, NULL, 1, user);
}

ag_fn *(ag_function_n)(ag_ctx *ctx, ag_body_n *body, int results, void *user) {
    return closure_new(ctx, NULL, body, results, user);
}

ag_fn *ag_set_user_size(ag_fn *f, size_t bytes) {
    if (!f) return NULL;
    AG_HOLD_OR_RETURN(f->ctx, NULL);
    if (!f->kind->has_user)
        return ag_error(f->ctx, AG_ERROR_ARGUMENT, "set_user_size", AG_EMPTY,
                        "a function from ag_%s has no `user`", f->kind->name);
    if (bytes > PTRDIFF_MAX / 4)
        return ag_error(f->ctx, AG_ERROR_LIMIT, "set_user_size", AG_EMPTY,
                        "%zu bytes are more than any object has", bytes);
    f->user.bytes = f->user.data ? bytes : 0;
    return f;
}

int ag_result_count(const ag_fn *f) { return f ? f->results : 0; }
