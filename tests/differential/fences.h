/* Moves what a plan reads and writes against guard pages: its operands, and through the linker's
 * --wrap also the buffers between its steps and the scratch memory of each step. */
#ifndef TESTS_DIFFERENTIAL_FENCES_H
#define TESTS_DIFFERENTIAL_FENCES_H

#include <ambigrad/ambigrad.h>

enum { MOST_THREADS = 3 };
typedef enum { UNFENCED, AT_START, AT_END } fence_side;

/* The value and strides of `x`, in wrapped memory whose start or end touches a guard page. */
ag_tensor *fenced_copy(ag_tensor *x, bool at_end, bool constant);

/* For the plans that are built, and run, from now on. */
void fence_inner_memory(fence_side chosen);

/* Fills with NaN what the plans of this context keep between their steps, so that a step which
 * relies on the contents of an earlier call shows. */
void spoil_inner_memory(ag_ctx *ctx);

/* After the context has been freed. */
void unmap_all_fences(void);

/* What has been fenced so far in this process. */
typedef struct {
    _Atomic long buffers, threaded_loops, steps_on_slabs, unrolled_plans, machine_loops;
} fence_counts;
extern fence_counts fenced_so_far;

/* A fault to plant: so many bytes of each inner buffer lie on its guard page. */
extern int64_t planted_overhang;

#endif
