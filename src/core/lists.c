/* Makes, grows and transposes the lists of lists.h. */
#include "core/lists.h"

#include <string.h>

static void finalize(ag_ctx *ctx, void *block) {
    ag_lists *lists = block;
    ag_release(ctx, lists->start);
    ag_release(ctx, lists->item);
}

/* Returns the number of items that fit. */
static int64_t grow(ag_ctx *ctx, int32_t **array, int64_t count) {
    void *block = *array;
    ag_block_grow(ctx, &block, sizeof **array * (size_t)count);
    *array = block;
    return ag_min64((int64_t)(ag_block_capacity(block) / sizeof **array), AG_MOST_ITEMS);
}

bool ag_lists_reserve(ag_lists *lists, int64_t count, int64_t size) {
    ag_ctx *ctx = lists->ctx;
    if (ctx->status) return false;
    if (count >= AG_MOST_ITEMS || size >= AG_MOST_ITEMS)
        return ag_error(ctx, AG_ERROR_LIMIT, "sparsity", AG_EMPTY,
                        "the function is past the limit of 2^29 dependences between elements");
    lists->start_capacity = grow(ctx, &lists->start, count + 1) - 1;
    lists->item_capacity = grow(ctx, &lists->item, size + 1);
    return !ctx->status;
}

ag_lists *ag_lists_new(ag_ctx *ctx) {
    ag_lists *lists = ag_own(ctx, ag_block_zeroed(ctx, sizeof *lists, finalize));
    if (!lists) return NULL;
    lists->ctx = ctx;
    if (!ag_lists_reserve(lists, 0, 0)) return NULL;
    lists->start[0] = 0;
    return lists;
}

ag_lists *ag_lists_transposed(ag_ctx *ctx, const ag_lists *lists, int64_t range,
                              const bool *chosen) {
    ag_lists *other = lists ? ag_lists_new(ctx) : NULL;
    if (!other || !ag_lists_reserve(other, range, lists->size)) return NULL;
    int32_t *start = memset(other->start, 0, sizeof *start * (size_t)(range + 1));
    for (int64_t k = 0; k < lists->count; k++)
        if (!chosen || chosen[k])
            AG_EACH_ITEM (at, lists, k) start[*at]++;
    for (int64_t k = 0; k < range; k++) start[k + 1] += start[k];
    /* Filling from the back moves each end to its list's start. */
    for (int64_t k = lists->count - 1; k >= 0; k--)
        if (!chosen || chosen[k])
            AG_EACH_ITEM (at, lists, k) other->item[--start[*at]] = (int32_t)k;
    other->count = range;
    other->size = start[range];
    return other;
}
