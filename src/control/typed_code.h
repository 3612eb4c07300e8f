/* Foreign code on typed arrays, made to look like code on vectors of doubles, so that extern.c
 * states its rules once. The real numbers in the floating inputs make up x, and those in the
 * floating results y. Integers and bools travel beside them, in one vector of i64 each way. */
#ifndef AG_CONTROL_TYPED_CODE_H
#define AG_CONTROL_TYPED_CODE_H

#include "core/op.h"

#include <ambigrad/custom.h>

/* The inputs, or the results. */
typedef struct {
    int arrays;
    int64_t reals, integers;
    int64_t spare_bytes; /* for a list of the arrays, and those that need converting */
} ag_typed_side;

typedef struct {
    ag_dtype dtype;
    int rank;
    int64_t shape[AG_MAX_RANK];
} ag_kept_type;

/* It holds no pointer into itself, so that a function can be copied with it. */
typedef struct {
    ag_typed_callbacks code; /* without its lists */
    ag_typed_side takes, gives;
} ag_typed_code;

/* One run, which is the `user` of the callbacks that ag_adapt_typed_code gives. */
typedef struct {
    const ag_typed_code *typed;
    const ag_kept_type *type; /* of the inputs, and then of the results */
    const int64_t *given_integers;
    int64_t *found_integers;
    char *spare; /* ag_typed_spare_bytes, aligned */
    void *user;
} ag_typed_run;

/* Checks a user's lists. */
bool ag_check_typed_callbacks(ag_ctx *ctx, const ag_typed_callbacks *given);

/* Fills `typed` and `type` from checked callbacks, and gives callbacks on doubles with their sizes
 * left out. */
ag_extern_callbacks ag_adapt_typed_code(const ag_typed_callbacks *given, ag_typed_code *typed,
                                        ag_kept_type *type);

/* A run lays out at most three lists of inputs and one of results. */
static inline int64_t ag_typed_spare_bytes(const ag_typed_code *typed) {
    return 3 * typed->takes.spare_bytes + typed->gives.spare_bytes;
}

/* Checks a step's inputs, and joins them into the two vectors; the second is NULL if empty. */
void ag_join_typed_inputs(const ag_step *step, const ag_typed_code *typed, const ag_kept_type *type,
                          ag_tensor *joined[2]);

/* The results that two such vectors hold. */
void ag_split_typed_results(const ag_typed_code *typed, const ag_kept_type *type,
                            ag_tensor *const joined[2], ag_tensor **out);

#endif
