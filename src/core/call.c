/* ag_call: checking a call, and putting its results into the caller's slots. */
#include "backend/interpret/map.h"
#include "core/evaluate.h"
#include "core/function.h"
#include "core/spans.h"

const int64_t ag_skip_ = 0;

ag_tensor *ag_slot_target(ag_tensor *const *slot, int k, ag_type type) {
    ag_tensor *target = ag_writable("call", slot[k]);
    if (!target) return NULL;
    if (!ag_same_type(target->type, type))
        return ag_error(target->ctx, ag_mismatch(target->type, type), "call", AG_LIST(target),
                        "result %d is %s, which its slot cannot take", k, ag_type_text(type).text);
    return target;
}

/* Whether a result can be handed over as new, row-major memory that nothing else views. */
static bool is_fresh(const ag_tensor *x) {
    return x->row_major && ag_is_unique(x) && ag_is_unique(x->memory) &&
           !ag_header_of(x->memory)->constant && !ag_header_of(x->memory)->foreign;
}

void ag_deliver(ag_ctx *ctx, ag_tensor **result, ag_slots out) {
    for (int k = 0; k < out.count && !ctx->status; k++)
        if (ag_slot_is_given(out.at[k]) && ag_slot_target(out.at, k, result[k]->type) &&
            result[k]->level)
            ag_error(ctx, AG_ERROR_STATE, "call", AG_LIST(result[k]),
                     "result %d is tracked, so its slot must be NULL", k);
    ag_span_set written;
    ag_begin_spans(&written);
    for (int k = 0; k < out.count && !ctx->status; k++)
        if (ag_slot_is_given(out.at[k]))
            ag_add_span(ctx, &written, ag_span_of(ag_current(out.at[k])));
    ag_seal_spans(&written);
    for (int k = 0; k < out.count && !ctx->status; k++) {
        ag_tensor *x = result[k];
        if (out.at[k] == AG_SKIP || x->level || !ag_allows_writes(ctx) || is_fresh(x)) continue;
        if (!out.at[k] || ag_meets_spans(&written, ag_span_of(x))) result[k] = ag_dense_copy(x);
    }
    ag_free_spans(ctx, &written);
    /* Nothing may fail once a slot is filled, not even the caller's ag_unwind. */
    ag_reserve_owned(ctx, (size_t)out.count);
    for (int k = 0; k < out.count && !ctx->status; k++) {
        if (out.at[k]) {
            if (out.at[k] != AG_SKIP) {
                ag_copy_array(&result[k]->array, &ag_current(out.at[k])->array);
                ag_note_write(ag_current(out.at[k]));
            }
            result[k] = NULL;
        } else {
            out.at[k] = result[k];
        }
    }
}

static void call_checked(ag_fn *f, ag_ctx *ctx, ag_list in, ag_slots out) {
    if (f->kind->call && f->kind->call(f, ctx, in, out.at)) return;
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, result, out.count);
    if (result && ag_invoke(f, ctx, in, result)) ag_deliver(ctx, result, out);
    ag_unwind_to_results(ctx, height, result, out.count);
}

static bool check_call(const ag_fn *f, ag_ctx *ctx, ag_list in, ag_slots out) {
    if (ctx->status) return false;
    if (!f) return ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY, "the function is NULL");
    if (in.count < 0 || (in.count && !in.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY, "the input list is malformed");
    if (in.count && !ag_enter("call", in))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY, "the inputs are NULL");
    if (out.count != f->results || !out.at)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY,
                        "the function has %d results, but there are %d slots", f->results,
                        out.at ? out.count : 0);
    for (int k = 0; k < out.count; k++) {
        if (!ag_slot_is_given(out.at[k])) continue;
        if (out.at[k]->ctx != ctx)
            return ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_EMPTY,
                            "slot %d belongs to another context than the inputs", k);
        if (!ag_check_alive(ctx, "call", "the tensor in a slot", out.at[k])) return false;
    }
    return ag_check_slots_apart(ctx, out);
}

ag_ctx *ag_context_of_call(const ag_fn *f, ag_list in, ag_slots out) {
    for (int k = 0; in.at && k < in.count; k++)
        if (in.at[k]) return in.at[k]->ctx;
    for (int k = 0; out.at && k < out.count; k++)
        if (ag_slot_is_given(out.at[k])) return out.at[k]->ctx;
    return f ? f->ctx : NULL;
}

void ag_spoil_slots(ag_ctx *ctx, ag_list in, ag_slots out) {
    ctx->retryable = false;
    ag_span_set inputs;
    ag_list_spans(ctx, &inputs, in);
    for (int k = 0; out.at && k < out.count; k++) {
        if (!ag_slot_is_given(out.at[k]) || out.at[k]->ctx != ctx) continue;
        ag_tensor *slot = ag_current(out.at[k]);
        if (ag_is_writable(slot) && ag_spoil_result(&slot->array, &inputs)) ag_note_write(slot);
    }
    ag_free_spans(ctx, &inputs);
}

ag_code ag_call(ag_fn *f, ag_list in, ag_slots out) {
    ag_ctx *ctx = ag_context_of_call(f, in, out);
    if (!ctx) return AG_ERROR_ARGUMENT;
    AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
    if (check_call(f, ctx, in, out) && f) call_checked(f, ctx, in, out);
    if (ctx->status) ag_spoil_slots(ctx, in, out);
    return ctx->status;
}

ag_tensor *ag_eval(ag_fn *f, ag_list in) {
    ag_ctx *ctx = ag_context_of_call(f, in, (ag_slots){0});
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    int count = f ? f->results : 1;
    AG_TEMPORARY(ctx, ag_tensor *, slot, count);
    if (!slot) return NULL;
    for (int k = 0; k + 1 < count; k++) slot[k] = AG_SKIP;
    ag_call(f, in, (ag_slots){slot, count});
    return slot[count - 1];
}
