/** @file
 * A sum over processes (ranks) that has derivatives. ambigrad/mpi.h connects the ranks by MPI.
 */
#ifndef AMBIGRAD_RANKS_H
#define AMBIGRAD_RANKS_H

#include "function.h"

/** (inputs) -> (each result of `f`, summed over all ranks). `shared` lists the inputs that are the
 * same on every rank, such as a model's weights: their gradients are summed too, in one message.
 * All else that `f` takes or captures is the rank's own, and may differ in shape.
 * Ownership and errors are those of a transform in transforms.h. A call also fails outside
 * ag_mpi_call() or ag_call_on_ranks(), inside another such sum, or if a result is not floating. */
AG_API ag_fn *ag_sum_over_ranks(ag_fn *f, ag_ints shared);

/** How ranks talk. Each callback combines `count` elements over all ranks in place, and returns
 * NULL, or the reason why it failed. */
typedef struct {
    int rank; /**< of this process, from 0 */
    const char *(*sum)(void *data, int64_t count, ag_dtype dtype, void *user);
    const char *(*largest)(int64_t *data, int count, void *user);
    void *user;
} ag_ranks;

/** ag_call(), made by every rank at once, of a function with sums over ranks in it. `ctx` is the
 * context of the inputs. If it fails on one rank, or that rank's context held an error before, it
 * fails on all with that rank's message, and leaves the slots as a failed ag_call() does. It also
 * fails on all if they disagree about the number, size or type of the sums. */
AG_API ag_code ag_call_on_ranks(ag_ctx *ctx, ag_ranks ranks, ag_fn *f, ag_list in, ag_slots out);

#endif
