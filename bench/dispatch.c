/* The cost of one eager op on a tiny tensor, plain and taped, as one JSON line. It includes freeing
 * the result; the taped figure includes recording and freeing the tape, but no sweep. */
#include "support/timing.h"

#include <ambigrad/ambigrad.h>

enum { OPS = 200 };

typedef struct {
    ag_tensor *x, *y;
    bool taped;
} chain;

static bool run_chain(void *user) {
    const chain *c = user;
    ag_ctx *ctx = ag_context_of(c->x);
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *x = c->taped ? ag_watch(ag_tape_begin(ctx), c->x) : c->x;
    for (int k = 0; k < OPS; k += 2) x = ag_add(ag_mul(x, c->y), c->y);
    return ag_collect(mark, AG_EMPTY) == AG_OK && x;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    chain c = {ag_ones(ctx, AG_F64, AG_SHAPE(4)), ag_full(ctx, AG_F64, AG_SHAPE(4), 0.5), false};
    double plain = measure(run_chain, &c, 0.2).seconds / OPS;
    c.taped = true;
    double taped = measure(run_chain, &c, 0.2).seconds / OPS;
    bool failed = ag_status(ctx);
    if (failed)
        fprintf(stderr, "dispatch: %s\n", ag_message(ctx));
    else
        printf("{\"op_seconds\": {\"plain\": %.4g, \"taped\": %.4g}}\n", plain, taped);
    ag_ctx_free(ctx);
    return failed;
}
