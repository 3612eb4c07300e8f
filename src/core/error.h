/* Sticky errors. All of them pass through ag_error, so one breakpoint finds any. */
#ifndef AG_CORE_ERROR_H
#define AG_CORE_ERROR_H

#include "core/hold.h"
#include "core/tensor.h"

/* Records the first error, as "ag_OP: REASON: "name" is f32[2, 3], ...". Returns NULL. */
__attribute__((format(printf, 5, 6), cold)) void *
ag_error(ag_ctx *ctx, ag_code code, const char *op, ag_list operands, const char *format, ...);

/* For the end of an op that is made of others, and that began without an error: returns `result`,
 * and makes an error that arose inside name this op and these operands. */
ag_tensor *ag_blame(const char *op, ag_list operands, ag_tensor *result);

/* For an op that can fail on its values, which a plan learns only when it runs: from here to the
 * op's ag_blame, what is recorded names these operands, unless an enclosing op has given its own.
 */
static inline void ag_blame_ahead(ag_list operands) {
    ag_ctx *ctx = operands.at[0]->ctx;
    if (!ctx->blamed.at) ctx->blamed = operands;
}

/* Fails, saying that `what` has been collected. */
__attribute__((cold)) bool ag_refuse_collected(ag_ctx *ctx, const char *op, const char *what);

/* Fails if the user's pointer is to a block in quarantine. */
static inline bool ag_check_alive(ag_ctx *ctx, const char *op, const char *what,
                                  const void *block) {
    return !ag_is_collected(block) || ag_refuse_collected(ctx, op, what);
}

/* The slow path of ag_enter. Returns NULL. */
ag_ctx *ag_refuse_operands(const char *op, ag_list operands);

/* Begins a public op: gives the context of its operands, of which there is at least one. Gives NULL
 * if there is an error already, if one of them is NULL or collected, or if their contexts differ.
 */
static inline ag_ctx *ag_enter(const char *op, ag_list operands) {
    ag_ctx *ctx = operands.at[0] ? operands.at[0]->ctx : NULL;
    bool fine = ctx && !ctx->status && !ag_is_collected(operands.at[0]);
    for (int k = 1; k < operands.count; k++)
        fine = fine && operands.at[k] && operands.at[k]->ctx == ctx &&
               !ag_is_collected(operands.at[k]);
    return fine ? ctx : ag_refuse_operands(op, operands);
}

/* The context of a list that has not been checked yet, or NULL. */
static inline ag_ctx *ag_context_of_first(ag_list list) {
    return list.count > 0 && list.at && list.at[0] ? list.at[0]->ctx : NULL;
}

/* The code to return after ag_enter has refused these operands. */
ag_code ag_failure(ag_list operands);

static inline bool ag_usable(const ag_ctx *ctx) { return ctx && !ctx->status; }

/* Clears the context's error unless it is lack of memory. Returns whether the context is usable. */
bool ag_forgive(ag_ctx *ctx);

/* The code for two types that should be the same, and are not. */
static inline ag_code ag_mismatch(ag_type a, ag_type b) {
    return a.dtype == b.dtype ? AG_ERROR_SHAPE : AG_ERROR_TYPE;
}

/* Short text that is returned by value, so that messages need no allocation. */
typedef struct {
    char text[200];
} ag_text;

/* Such as "f32[2, 3]". */
ag_text ag_type_text(ag_type type);
/* Such as "[2, 3]". */
ag_text ag_ints_text(ag_ints ints);
/* Such as "No such file or directory", in English as the rest of a message is. */
ag_text ag_errno_text(int number);

#endif
