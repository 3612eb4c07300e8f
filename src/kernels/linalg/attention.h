/* softmax(q k' / sqrt(depth)) v and its pullback, on batches of strided f32 or f64 matrices, split
 * over threads. The scores exist only a block at a time, and those that a causal mask hides are
 * skipped. Nothing is allocated, and no size is 0. */
#ifndef AG_KERNELS_LINALG_ATTENTION_H
#define AG_KERNELS_LINALG_ATTENTION_H

#include "kernels/linalg/lanes.h"

/* A block of scores has these many keys, and a row of this length; it stays in L1. */
#define AG_KEYS_AT_ONCE 96
#define AG_QUERY_BYTES 256

/* The value has the inputs q, k and v, and a second result: for each query, its largest
 * product with a key and the reciprocal of its sum of weights. The pullback has all six inputs, and
 * gives the gradients of q, k and v. */
enum { AG_QUERIES, AG_KEYS, AG_VALUES, AG_ATTENDED, AG_NORMALISERS, AG_COTANGENT, AG_PULL_INPUTS };

/* One member of the batch. */
typedef struct {
    int64_t queries, keys, depth, width;
    bool causal;
    ag_matrix q, k, v, value, normalisers, cotangent;
    char *result[3];
} ag_attention_head;

/* For the block of queries from `first` on. The pullback adds to the gradients of k and v. */
typedef void ag_attention_kernel(const ag_attention_head *head, int64_t first, char *scratch);

typedef struct {
    struct {
        ag_attention_kernel *attend, *pull;
    } f32, f64;
} ag_attention_table;
AG_DECLARE_PER_ISA(ag_attention_table, ag_attention_kernels)

typedef struct {
    ag_attention_head sizes;
    bool pulls;
    int capacity;
    int64_t work, thread_bytes;
} ag_attention_plan;

/* Returns the bytes of scratch. All arrays have the same batch axes. */
int64_t ag_attention_prepare(ag_attention_plan *plan, const ag_array *in, bool pulls, bool causal);

void ag_attention_run(const ag_attention_plan *plan, const ag_array *in, const ag_array *out,
                      char *scratch);

#endif
