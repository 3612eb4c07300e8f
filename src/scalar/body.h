/* The body of scalar code that a thread is running. Its scalars know no context, so this is how a
 * failure inside it finds the call. */
#ifndef AG_SCALAR_BODY_H
#define AG_SCALAR_BODY_H

#include "core/error.h"

typedef struct {
    ag_ctx *ctx;
    const char *op;
    const char *name; /* may be NULL */
} ag_running_body;

extern AG_THREAD_LOCAL_ const ag_running_body *ag_this_body;

/* AG_CALL_BACK for a statement that runs a body. */
#define AG_CALL_BODY(ctx, op, name, ...)                                                           \
    do {                                                                                           \
        const ag_running_body running_body = {ctx, op, name}, *enclosing_body = ag_this_body;      \
        ag_this_body = &running_body;                                                              \
        AG_CALL_BACK(__VA_ARGS__);                                                                 \
        ag_this_body = enclosing_body;                                                             \
    } while (0)

/* ag_fail_body with any code. */
void ag_body_error(ag_code code, const char *message);

#endif
