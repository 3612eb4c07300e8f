/* Digests tell whether a second run of a user's function repeats the first, without keeping either.
 *
 * While a run is watched, each op stamps its results with a hash of its name, its attributes and
 * the digests of its operands. What the function puts in from C (a number, an array, wrapped
 * memory) counts by its contents, and a tensor that it captures by its address and version. So the
 * digest of `x * k` is hash("mul", digest(x), k). It tells two values of k apart even where x is 0,
 * and it is the same under a tape, in a recording, and whatever the kernels' rounding. */
#ifndef AG_CORE_DIGEST_H
#define AG_CORE_DIGEST_H

#include "core/op.h"

/* A block, which keeps alive the tensors that the run has captured. Once ended it never changes. */
struct ag_watched_run {
    ag_watched_run *outer; /* the run that was being watched before */
    ag_birth before;       /* the pool's, when it began */
    struct ag_captured *table;
    size_t size, used;
    uint64_t digest; /* for whoever watches to set */
    /* A run that will be differentiated as a whole also depends on the custom rules of its
     * functions, which do not run in it. Each adds its digest to `rules`, which counts beside that
     * of the results. */
    bool takes_rules;
    uint64_t rules;
    bool recorded; /* it was a part of a recording */
    bool of_rule;  /* it is such a rule's own, which may call its function again */
    bool ordered;  /* it had an op that all ranks must make together */
};

/* Watches until ag_watch_end, which ignores NULL. The context owns the result. */
ag_watched_run *ag_watch_begin(ag_ctx *ctx);
void ag_watch_end(ag_ctx *ctx, ag_watched_run *run);

/* Of how these tensors were computed; they may be NULL. A run must be watched. */
uint64_t ag_digest(ag_list tensors);

/* The stamp for the results of a step in a watched run. */
uint32_t ag_stamp_of(const ag_step *step);

/* Gives a new tensor, which may be NULL, a stamp that stands for its contents. Returns it. */
static inline ag_tensor *ag_stamped(ag_tensor *x, uint32_t stamp) {
    if (x) ag_header_of(x)->birth.stamp = stamp;
    return x;
}

/* For an op that reads or writes a plain tensor without dispatch, in a watched run. */
void ag_keep_if_captured(ag_tensor *plain);

/* Of the bits of the elements in row-major order, whatever the strides. */
uint64_t ag_array_digest(ag_ctx *ctx, const ag_array *x);

#endif
