/* Lists of numbers, stored one after another: the rows of a sparse pattern, or a graph's edges. */
#ifndef AG_CORE_LISTS_H
#define AG_CORE_LISTS_H

#include "core/error.h"

/* The most lists, and the most items in all of them. */
#define AG_MOST_ITEMS ((int64_t)1 << 29)

/* A block. It is built an item at a time; after an error, further items and lists are dropped. */
typedef struct {
    ag_ctx *ctx;
    int64_t count, size; /* of the closed lists, and of all items */
    int32_t *start;      /* list k is item[start[k]] up to item[start[k + 1]] */
    int32_t *item;
    int64_t start_capacity, item_capacity;
} ag_lists;

/* No lists yet. The context owns the result. */
ag_lists *ag_lists_new(ag_ctx *ctx);

bool ag_lists_reserve(ag_lists *lists, int64_t count, int64_t size);

static inline void ag_lists_add(ag_lists *lists, int64_t item) {
    if (lists->size < lists->item_capacity || ag_lists_reserve(lists, 0, lists->size + 1))
        lists->item[lists->size++] = (int32_t)item;
}

/* Makes a list of the items that were added since the last one. */
static inline bool ag_lists_close(ag_lists *lists) {
    if (lists->count == lists->start_capacity && !ag_lists_reserve(lists, lists->count + 1, 0))
        return false;
    lists->start[++lists->count] = (int32_t)lists->size;
    return true;
}

static inline int64_t ag_list_length(const ag_lists *lists, int64_t k) {
    return lists->start[k + 1] - lists->start[k];
}

/* A loop in which `at` points to each item of list `k`. */
#define AG_EACH_ITEM(at, lists, k)                                                                 \
    for (const int32_t *at = (lists)->item + (lists)->start[k],                                    \
                       *at##_end = (lists)->item + (lists)->start[(k) + 1];                        \
         at < at##_end; at++)

/* For each number below `range`, the lists that hold it, in ascending order. Only lists marked in
 * `chosen` count, unless that is NULL. The context owns the result. Passes NULL on. */
ag_lists *ag_lists_transposed(ag_ctx *ctx, const ag_lists *lists, int64_t range,
                              const bool *chosen);

#endif
