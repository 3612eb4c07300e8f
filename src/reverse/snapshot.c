/* Implements snapshot.h: copies wrapped memory, and shares a copy while it is up to date. */
#include "reverse/snapshot.h"

#include "ops/rules.h"

#include <string.h>

static bool can_change_unseen(const ag_tensor *x, ag_list steady) {
    if (!x) return false;
    if (x->level)
        return can_change_unseen(x->value, steady) || can_change_unseen(x->partner, steady);
    const ag_header *memory = ag_header_of(x->memory);
    return memory->foreign && !memory->constant && !ag_views_memory(steady, x->memory);
}

static bool same_elements(const ag_tensor *a, const ag_tensor *b) {
    return ag_same_type(a->type, b->type) &&
           memcmp(a->data, b->data, (size_t)(a->count * ag_dtype_size(a->dtype))) == 0;
}

ag_tensor *ag_snapshot_slowly(ag_tensor *x, ag_list steady, ag_copies *copies) {
    /* Wrapped memory stays as it is while a plan runs. */
    if (!ag_runs_eagerly(x->ctx) || !can_change_unseen(x, steady)) return x;
    if (x->level || !copies) return ag_copy(x);
    ag_tensor *dense = x->row_major ? x : ag_copy(x);
    if (!dense) return NULL;
    for (int k = 0; k < AG_RECENT_COPIES; k++)
        if (copies->copy[k] && copies->source[k] == x->data &&
            same_elements(copies->copy[k], dense))
            return ag_own(x->ctx, ag_retain(copies->copy[k]));
    if (dense == x) dense = ag_copy(x);
    int k = copies->next;
    ag_release(x->ctx, copies->copy[k]);
    copies->source[k] = x->data;
    copies->copy[k] = ag_retain(dense);
    copies->next = (k + 1) % AG_RECENT_COPIES;
    return dense;
}

void ag_copies_clear(ag_ctx *ctx, ag_copies *copies) {
    for (int k = 0; k < AG_RECENT_COPIES; k++) {
        ag_release(ctx, copies->copy[k]);
        copies->copy[k] = NULL;
    }
}
