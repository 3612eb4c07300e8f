/* A set of ranges of memory that tells quickly whether another range meets it, so that a call with
 * many tensors need not compare each with each. */
#ifndef AG_CORE_SPANS_H
#define AG_CORE_SPANS_H

#include "core/function.h"
#include "core/write.h"

#define AG_FEW_SPANS 16

/* Starts with ag_begin_spans. */
typedef struct {
    int count;
    ag_span *more; /* a block, once there are more than a few */
    ag_span few[AG_FEW_SPANS];
} ag_span_set;

/* Empties the set. An initialiser would also clear `few`, on the path of every call. */
static inline void ag_begin_spans(ag_span_set *set) { set->count = 0, set->more = NULL; }

/* The slow path of ag_add_span. */
void ag_add_further_span(ag_ctx *ctx, ag_span_set *set, ag_span span);

/* Lack of memory is the context's error. Then, or without a context, the set may cover more than it
 * was given, but never less. */
static inline void ag_add_span(ag_ctx *ctx, ag_span_set *set, ag_span span) {
    if (span.begin == span.end) return;
    if (set->count < AG_FEW_SPANS)
        set->few[set->count++] = span;
    else
        ag_add_further_span(ctx, set, span);
}

/* Begins, fills and seals a set with the memory of tensors, and of all that their wrappers hold.
 * The list may be malformed, and its entries NULL. */
void ag_list_spans(ag_ctx *ctx, ag_span_set *set, ag_list tensors);

/* Comes between the last addition and the first question. */
void ag_seal_spans(ag_span_set *set);

/* The slow path of ag_meets_spans. */
bool ag_meets_further_spans(const ag_span_set *set, ag_span span);

static inline bool ag_meets_spans(const ag_span_set *set, ag_span span) {
    if (set->more) return ag_meets_further_spans(set, span);
    for (int k = 0; k < set->count; k++)
        if (ag_spans_overlap(set->few[k], span)) return true;
    return false;
}

static inline void ag_free_spans(ag_ctx *ctx, ag_span_set *set) { ag_release(ctx, set->more); }

/* After a failed call: fills a result's array with NaN (or 0), so that no stale number passes as a
 * result. One that overlaps the `inputs` may be the only copy of one: it is spared, with false. */
bool ag_spoil_result(const ag_array *result, const ag_span_set *inputs);

/* Fails if two given slots share an element. Tracked ones are left to the check of each slot. */
bool ag_check_slots_apart(ag_ctx *ctx, ag_slots out);

#endif
