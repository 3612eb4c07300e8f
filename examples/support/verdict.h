/* How an example ends. */
#ifndef EXAMPLES_VERDICT_H
#define EXAMPLES_VERDICT_H

#include <ambigrad/ambigrad.h>

/* Says what went wrong, if anything, frees the context, and gives the exit status. */
static inline int verdict(ag_ctx *ctx, bool right) {
    bool failed = ag_status(ctx) || !right;
    if (failed) fprintf(stderr, "%s\n", ag_status(ctx) ? ag_message(ctx) : "the answer is wrong");
    ag_ctx_free(ctx);
    return failed;
}

#endif
