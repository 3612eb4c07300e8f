/* Reverse mode. A tape is a level that lists the steps on its wrappers as nodes, each with the
 * tensors that its pullback will read. Each result has an adjoint, in which its gradient is summed.
 * A sweep seeds the last adjoint and walks the list backwards, so that an adjoint is complete when
 * its node is visited. Take y = x sin(x), with the seed 1:
 *
 *     node          saves    in the sweep, which reads upwards
 *     x = watch              has the gradient, s + x cos(x)
 *     s = sin(x)    x        has x; adds x cos(x) to the adjoint of x
 *     y = mul(x, s) x, s     has 1; adds s to the adjoint of x, and x to that of s
 *
 * A pullback is written in ordinary ops on the saved tensors, so the levels below the tape see the
 * sweep too. That is how a gradient is differentiated, batched or compiled.
 *
 * The gradient of a slice x[i] is zero but for one place. It waits in the adjoint of x as a sparse
 * cotangent, and many are added at once, so n slices cost O(n) and not n tensors of x's size.
 *
 * tape.c makes the nodes, sweep.c visits them, and adjoint.c sums. */
#ifndef AG_REVERSE_TAPE_H
#define AG_REVERSE_TAPE_H

#include "core/arena.h"
#include "core/function.h"
#include "reverse/snapshot.h"

#include <ambigrad/modes.h>

/* The gradient of one tracked tensor, while it is being summed. Each tensor here is a reference. */
typedef struct ag_adjoint {
    ag_type type;
    ag_tensor *sum;
    ag_tensor *wide_sum; /* in double precision, once many terms of single precision have met */
    ag_sparse_cotangent *sparse; /* not yet added; blocks */
    struct ag_adjoint *reach;    /* of a steep tensor, summed in the same way; see ops/steep.h */
    int64_t sparse_cost;
    int terms;
    bool may_vanish; /* a term may be 0 by accident; only kept for a steep tensor */
    bool held;       /* its wrapper lives, so its gradient may be asked for */
} ag_adjoint;

typedef struct ag_node {
    struct ag_node *previous;
    ag_step step;        /* `op` is NULL for a watched tensor; inputs are the saved ones */
    ag_adjoint *adjoint; /* of each result */
    ag_adjoint **source; /* of each input; NULL if the tape does not track it */
    ag_type *in_type;
    ag_tensor **saved;         /* the inputs, the results, then the residual; NULL if not needed */
    uint64_t versions;         /* their sum when they were saved */
    ag_watched_run *first;     /* a reference, if the op calls back */
    ag_steepness steepness[2]; /* of the first inputs */
    bool at_pole;
} ag_node;

struct ag_tape {
    ag_level level;
    ag_arena arena;
    ag_node *last;
    ag_list inputs; /* of the transform's call, while its function runs */
    ag_copies copies;
    bool swept, complete, cleared; /* a sweep has begun; it has ended; the scope is gone */
};

/* Ends the tape and sweeps it; a NULL cotangent is zero. Unless `again` is set, it frees the saved
 * tensors as it goes. A sweep forgets the gradients of the one before. */
bool ag_sweep(ag_tape *tape, const char *op, ag_list results, ag_tensor *const *cotangent,
              bool again);

/* ag_gradient, but the result may share its memory with other gradients. */
ag_tensor *ag_found_gradient(ag_tape *tape, ag_tensor *x);

/* Begins a tape, watches the inputs in `wrt` and replaces them in `in`, and runs `f`. The
 * caller sweeps before the user can change the inputs, so the tape does not copy those. */
ag_tape *ag_tape_call(ag_ctx *ctx, const char *op, ag_fn *f, ag_ints wrt, ag_tensor **in,
                      int inputs, ag_tensor **out);

/* ag_vjp and ag_grad, owned by `ctx`: a call must not make things in the context of a shared `f`.
 */
ag_fn *ag_vjp_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt);
ag_fn *ag_grad_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt);

static inline int ag_saved_count(const ag_node *node) {
    return node->step.in.count + node->step.outputs + 1;
}

/* Changes whenever `x`, which may be NULL, is written. */
uint64_t ag_versions_of(const ag_tensor *x);

/* Changes whenever one of the node's saved tensors is written. */
uint64_t ag_saved_versions(const ag_node *node);

void ag_node_release(ag_ctx *ctx, ag_node *node);

/* Adds a dense term, or a sparse one that ops/ will place. */
void ag_adjoint_add(ag_ctx *ctx, ag_adjoint *adjoint, ag_tensor *term);
void ag_adjoint_add_sparse(ag_ctx *ctx, ag_adjoint *adjoint, ag_sparse_cotangent term);

/* Adds a term to the reach of an adjoint, if it has one. */
void ag_adjoint_add_reach(ag_ctx *ctx, ag_adjoint *adjoint, ag_tensor *term);

/* The sum so far, which the adjoint keeps; NULL if it is zero. */
ag_tensor *ag_adjoint_total(ag_ctx *ctx, ag_adjoint *adjoint);
void ag_adjoint_reset(ag_ctx *ctx, ag_adjoint *adjoint);

#endif
