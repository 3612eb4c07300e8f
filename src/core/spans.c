/* Overlaps among many ranges of memory, by sorting them. */
#include "core/spans.h"

#include "backend/interpret/map.h"

#include <math.h>
#include <stdlib.h>

void ag_add_further_span(ag_ctx *ctx, ag_span_set *set, ag_span span) {
    void *more = set->more;
    if (!ctx || !ag_block_grow(ctx, &more, sizeof span * ((size_t)set->count + 1))) {
        ag_span *last = (set->more ? set->more : set->few) + set->count - 1;
        if (span.begin < last->begin) last->begin = span.begin;
        if (span.end > last->end) last->end = span.end;
        return;
    }
    if (!set->more) memcpy(more, set->few, sizeof set->few);
    set->more = more;
    set->more[set->count++] = span;
}

/* For any struct that starts with an address. */
static int by_address(const void *first, const void *second) {
    uintptr_t a = *(const uintptr_t *)first, b = *(const uintptr_t *)second;
    return (a > b) - (a < b);
}

/* Each end becomes the furthest so far, which keeps the union as it is. */
void ag_seal_spans(ag_span_set *set) {
    if (!set->more) return;
    qsort(set->more, (size_t)set->count, sizeof *set->more, by_address);
    for (int k = 1; k < set->count; k++)
        if (set->more[k].end < set->more[k - 1].end) set->more[k].end = set->more[k - 1].end;
}

bool ag_meets_further_spans(const ag_span_set *set, ag_span span) {
    int before = 0;
    for (int after = set->count; before < after;) {
        int middle = before + (after - before) / 2;
        if (set->more[middle].begin < span.end)
            before = middle + 1;
        else
            after = middle;
    }
    return before && set->more[before - 1].end > span.begin;
}

static void add_spans_of(ag_ctx *ctx, ag_span_set *set, const ag_tensor *x) {
    for (; x && x->level; x = x->value) add_spans_of(ctx, set, x->partner);
    if (x) ag_add_span(ctx, set, ag_span_of(x));
}

void ag_list_spans(ag_ctx *ctx, ag_span_set *set, ag_list tensors) {
    ag_begin_spans(set);
    for (int k = 0; tensors.at && k < tensors.count; k++) add_spans_of(ctx, set, tensors.at[k]);
    ag_seal_spans(set);
}

bool ag_spoil_result(const ag_array *result, const ag_span_set *inputs) {
    if (!ag_elements(result->type) || ag_meets_spans(inputs, ag_array_span(result))) return false;
    double nan[2] = {NAN, NAN};
    if (ag_is_floating(result->dtype))
        ag_copy_array(&(ag_array){.type = {AG_C128, 0, NULL}, .data = (char *)nan}, result);
    else
        ag_clear_array(result);
    return true;
}

typedef struct {
    uintptr_t data, end; /* the second is 0 unless the slot is row-major */
    int slot;
} placed_slot;

/* Strided slots may interleave, as the columns of one matrix do. */
static inline bool clash(const placed_slot *a, const placed_slot *b) {
    return a->data == b->data || (a->data < b->end && b->data < a->end);
}

static void refuse_overlap(ag_ctx *ctx, ag_slots out, int a, int b) {
    int j = a < b ? a : b, k = a < b ? b : a;
    ag_error(ctx, AG_ERROR_ARGUMENT, "call", AG_LIST(out.at[j], out.at[k]),
             "slots %d and %d overlap", j, k);
}

/* In the order of their addresses, a slot can clash only with the one before it, or with the last
 * row-major one. */
static void check_in_order(ag_ctx *ctx, ag_slots out, placed_slot *given, int count) {
    qsort(given, (size_t)count, sizeof *given, by_address);
    for (int k = 1, dense = 0; k < count && !ctx->status; k++) {
        if (given[k - 1].end) dense = k - 1;
        int other = clash(&given[k], &given[dense]) ? dense : k - 1;
        if (clash(&given[k], &given[other]))
            refuse_overlap(ctx, out, given[other].slot, given[k].slot);
    }
}

bool ag_check_slots_apart(ag_ctx *ctx, ag_slots out) {
    if (out.count < 2) return true;
    placed_slot few[AG_FEW_SPANS];
    bool many = out.count > AG_FEW_SPANS;
    placed_slot *given = many ? ag_block_new(ctx, sizeof *given * (size_t)out.count, NULL) : few;
    int count = 0;
    for (int k = 0; given && k < out.count; k++) {
        const ag_tensor *x = ag_slot_is_given(out.at[k]) ? ag_current(out.at[k]) : NULL;
        if (!x || x->level || !x->count) continue;
        placed_slot next = {(uintptr_t)x->data, x->row_major ? ag_span_of(x).end : 0, k};
        for (int j = 0; !many && j < count; j++)
            if (clash(&next, &given[j])) refuse_overlap(ctx, out, given[j].slot, k);
        given[count++] = next;
    }
    if (many && given) check_in_order(ctx, out, given, count);
    if (many) ag_release(ctx, given);
    return !ctx->status;
}
