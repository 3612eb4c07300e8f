/* Sweeps of a finished ag_taped recording in either direction, for several seeds at once. */
#ifndef AG_SCALAR_SWEEP_H
#define AG_SCALAR_SWEEP_H

#include "core/error.h"
#include "kernels/sweep.h"

#include <ambigrad/scalar.h>

/* A function on a tape. Its inputs are the first entries, and the only watched ones. */
typedef struct {
    const ag_scalar_tape *tape;
    const ag_taped *result;
    int64_t results;
} ag_recording;

/* The position of a result on the tape, or -1 if it is a constant. */
static inline int64_t ag_position_of(const ag_scalar_tape *tape, ag_taped y) {
    uint64_t position = AG_BARE_SLOT_(y.slot) - tape->base;
    return position < tape->size ? (int64_t)position : -1;
}

/* Up to AG_SWEEP_LANES seeds, and where their products go. */
typedef struct {
    int count;
    int64_t stride; /* of a seed's elements */
    const double *seed[AG_SWEEP_LANES];
    double *product[AG_SWEEP_LANES];
} ag_sweep_lanes;

/* Memory for sweeps, which starts as zeros. Its holder releases the block. */
typedef struct {
    void *block;
    size_t clean_bytes; /* are zero */
} ag_sweep_memory;

/* The Jacobian times each seed, or its transpose if `reverse`. */
bool ag_sweep_recording(ag_ctx *ctx, ag_recording f, bool reverse, const ag_sweep_lanes *lanes,
                        ag_sweep_memory *memory);

#endif
