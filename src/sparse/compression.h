/* Compressed products: one for each colour, under vmap, from which a matrix's entries are picked.
 */
#ifndef AG_SPARSE_COMPRESSION_H
#define AG_SPARSE_COMPRESSION_H

#include "sparse/colouring.h"

/* Some consecutive colours, which are evaluated together. */
typedef struct {
    ag_tensor *colour; /* plain, of any context */
    int64_t first, count;
    bool has_poles;    /* so the products of a plan too may meet infinities */
    int64_t all_bytes; /* of the products of all colours */
} ag_lanes;

/* How many of `colours` to take at a time, if each costs `bytes`. */
int64_t ag_lanes_at_once(int64_t colours, int64_t bytes);

/* Calls `f` for each lane on `in` and then `copies` times on seeds, which have the types of
 * `seeded` and are 1 where an element has the lane's colour. The results have a first axis more. */
bool ag_call_on_lanes(ag_ctx *ctx, ag_fn *f, ag_list in, ag_list seeded, int copies, ag_lanes lanes,
                      ag_tensor **out);

/* A plan would fuse the loops of all chunks of lanes, and so hold all their products at once. What
 * is recorded for one chunk therefore stands between these two. */
int ag_chunk_begin(ag_ctx *ctx, ag_lanes lanes);
void ag_chunk_end(ag_ctx *ctx, ag_lanes lanes, int begun);

/* The inputs at these positions, or an empty list with an error. */
ag_list ag_varied_inputs(ag_ctx *ctx, ag_list in, ag_ints wrt);

/* Of real tensors. */
ag_dtype ag_widest_dtype(ag_list tensors);

/* Where each wanted entry is found among the products. A block that never changes. */
typedef struct ag_compression ag_compression;

/* `wanted` lists the columns of each row. `rows` colours rows for reverse mode, and is NULL for a
 * symmetric matrix. The context owns the result. */
ag_compression *ag_compress(ag_ctx *ctx, const ag_structure *structure, const ag_lists *wanted,
                            ag_colouring columns, const ag_colouring *rows);

/* The wanted entries of the Jacobian of `f`, as a vector. `results` has the types of its results.
 */
ag_tensor *ag_recover(const ag_compression *compression, ag_ctx *ctx, ag_fn *f, ag_ints wrt,
                      ag_list in, ag_list results);

#endif
