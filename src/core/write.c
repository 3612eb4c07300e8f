/* Implements write.h: decides whether a tensor may be written, and whether two overlap. */
#include "core/write.h"

#include "backend/interpret/map.h"
#include "core/evaluate.h"

#include <stdlib.h>

static bool overlaps_itself(const ag_tensor *x) {
    if (x->row_major) return false;
    int order[AG_RANK_CAPACITY];
    ag_memory_order(&x->array, order);
    int64_t span = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        int64_t size = x->shape[order[d]], stride = llabs(x->stride[order[d]]);
        if (size > 1 && stride < span) return true;
        span += (size - 1) * stride;
    }
    return false;
}

static const char *why_not_writable(const ag_tensor *x) {
    if (ag_is_collected(x)) return "the target has been collected";
    if (x->level) return "a tracked tensor cannot be written";
    if (!ag_allows_writes(x->ctx)) return "a plan cannot record a write; return the value instead";
    if (ag_header_of(x->memory)->constant) return "the target is constant; write to an ag_copy";
    if (ag_header_of(x->memory)->read_only) return "the target is read-only; write to an ag_copy";
    if (overlaps_itself(x)) return "elements of the target share memory; write to an ag_copy";
    return NULL;
}

bool ag_is_writable(const ag_tensor *target) { return !why_not_writable(target); }

ag_tensor *ag_writable(const char *op, ag_tensor *target) {
    target = ag_current(target);
    const char *why = why_not_writable(target);
    if (!why && target->ctx->watched) {
        ag_note_use(target);
        ag_header_of(target->memory)->scratch = true;
    }
    return why ? ag_error(target->ctx, AG_ERROR_STATE, op, AG_LIST(target), "%s", why) : target;
}

ag_span ag_array_span(const ag_array *x) {
    int64_t low = 0, high = 1, size = ag_dtype_size(x->dtype);
    for (int d = 0; d < x->rank; d++)
        *(x->stride[d] < 0 ? &low : &high) += (x->shape[d] - 1) * x->stride[d];
    uintptr_t data = (uintptr_t)x->data;
    return (ag_span){data + (uintptr_t)(low * size), data + (uintptr_t)(high * size)};
}

ag_tensor *ag_apart_from(const ag_tensor *target, ag_tensor *source) {
    ag_note_use(source);
    if (!ag_spans_overlap(ag_span_of(target), ag_span_of(source))) return source;
    bool same = target->data == source->data && ag_same_type(target->type, source->type);
    for (int d = 0; same && d < target->rank; d++) same = target->stride[d] == source->stride[d];
    return same ? source : ag_dense_copy(source);
}

static void write_checked(ag_ctx *ctx, ag_list both) {
    ag_tensor *target = ag_writable("write", both.at[0]), *source = ag_current(both.at[1]);
    if (!target) return;
    if (source->level)
        ag_error(ctx, AG_ERROR_STATE, "write", both, "a write would lose track of its source");
    else if (!ag_broadcasts_to(source->type, target->type))
        ag_error(ctx, AG_ERROR_SHAPE, "write", both, "the source does not broadcast to the target");
    else if (ag_is_complex(source->dtype) && !ag_is_complex(target->dtype))
        ag_error(ctx, AG_ERROR_TYPE, "write", both, "a real target cannot hold a complex source");
    else if ((source = ag_apart_from(target, source))) {
        ag_copy_array(&source->array, &target->array);
        ag_note_write(target);
    }
}

ag_code ag_write(ag_tensor *target, ag_tensor *source) {
    AG_HOLD_OR_RETURN(ag_context_of(target), AG_ERROR_STATE);
    ag_ctx *ctx = ag_enter("write", AG_LIST(target, source));
    if (!ctx || !target || !source) return ag_failure(AG_LIST(target, source));
    size_t height = ctx->height;
    write_checked(ctx, AG_LIST(target, source));
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status;
}
