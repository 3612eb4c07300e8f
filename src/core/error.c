/* Composes error messages, keeps the first in the context, and lets the user read and clear it. */
#include "core/error.h"

#include "core/op.h"
#include "core/plain_locale.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MOST_OPERANDS_NAMED 6
#define INTRUSION "the context was used by two threads at once; give each thread its own"

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t capacity,
                                                         const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

ag_text ag_ints_text(ag_ints ints) {
    ag_text out = {"["};
    for (int k = 0; k < ints.count && k < AG_RANK_CAPACITY; k++)
        append(out.text, sizeof out.text, "%s%lld", k ? ", " : "", (long long)ints.at[k]);
    append(out.text, sizeof out.text, "]");
    return out;
}

ag_text ag_type_text(ag_type type) {
    ag_text out = {""};
    append(out.text, sizeof out.text, "%s%s", ag_dtype_name(type.dtype),
           ag_ints_text((ag_ints){type.shape, type.rank}).text);
    return out;
}

ag_text ag_errno_text(int number) {
    AG_IN_PLAIN_LOCALE;
    ag_text out = {""};
    append(out.text, sizeof out.text, "%s", strerror(number));
    return out;
}

static void compose_message(ag_ctx *ctx, const char *op, ag_list operands) {
    char *text = ctx->message;
    snprintf(text, AG_MESSAGE_BYTES, "ag_%s: %s", op, ctx->reason);
    int named = 0;
    for (int k = 0; k < operands.count && named < MOST_OPERANDS_NAMED; k++) {
        const ag_tensor *x = operands.at[k];
        if (!x) continue;
        const char *name = ag_name_of(x);
        append(text, AG_MESSAGE_BYTES, "%s", named++ ? ", " : ": ");
        if (name)
            append(text, AG_MESSAGE_BYTES, "\"%.64s\"", name);
        else if (operands.count == 1)
            append(text, AG_MESSAGE_BYTES, "the operand");
        else
            append(text, AG_MESSAGE_BYTES, "operand %d", k);
        append(text, AG_MESSAGE_BYTES, " is %s", ag_type_text(x->type).text);
    }
}

void *ag_error(ag_ctx *ctx, ag_code code, const char *op, ag_list operands, const char *format,
               ...) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    /* A call in a pipeline's thread has no context. It runs again with one to give its error. */
    if (!ctx || ctx->status) return NULL;
    ctx->status = code;
    ctx->retryable = false;
    AG_IN_PLAIN_LOCALE;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ctx->reason, sizeof ctx->reason, format, arguments);
    va_end(arguments);
    compose_message(ctx, op, operands);
    return NULL;
}

ag_tensor *ag_blame(const char *op, ag_list operands, ag_tensor *result) {
    ag_ctx *ctx = operands.at[0]->ctx;
    if (ctx->blamed.at == operands.at) ctx->blamed = AG_EMPTY;
    if (!ctx->status) return result;
    compose_message(ctx, op, operands);
    return NULL;
}

void ag_report_intrusion(ag_ctx *ctx) { ag_error(ctx, AG_ERROR_STATE, "ctx", AG_EMPTY, INTRUSION); }

bool ag_refuse_collected(ag_ctx *ctx, const char *op, const char *what) {
    return ag_error(ctx, AG_ERROR_STATE, op, AG_EMPTY,
                    "%s has been collected, by ag_collect or at the end of the body that made it",
                    what);
}

ag_ctx *ag_refuse_operands(const char *op, ag_list operands) {
    ag_ctx *ctx = NULL;
    for (int k = 0; k < operands.count && !ctx; k++) ctx = ag_context_of(operands.at[k]);
    AG_HOLD_OR_RETURN(ctx, NULL);
    /* What is refused may be a write, whose loss must not be forgotten. */
    if (ctx) ctx->retryable = false;
    for (int k = 0; ag_usable(ctx) && k < operands.count; k++) {
        if (!operands.at[k])
            ag_error(ctx, AG_ERROR_ARGUMENT, op, operands, "operand %d is NULL", k);
        else if (operands.at[k]->ctx != ctx)
            ag_error(ctx, AG_ERROR_ARGUMENT, op, operands,
                     "operand %d belongs to another context (ag_share brings it over)", k);
        else if (ag_is_collected(operands.at[k])) {
            char what[32];
            snprintf(what, sizeof what, "operand %d", k);
            ag_refuse_collected(ctx, op, what);
        }
    }
    return NULL;
}

ag_code ag_failure(ag_list operands) {
    for (int k = 0; k < operands.count; k++)
        if (operands.at[k] && ag_status(operands.at[k]->ctx)) return ag_status(operands.at[k]->ctx);
    return AG_ERROR_ARGUMENT;
}

/* An intrusion counts from the moment of it, though no holder may have noticed yet. */
ag_code ag_status(const ag_ctx *ctx) {
    if (!ctx) return AG_ERROR_MEMORY;
    return !ctx->status && ctx->intruded ? AG_ERROR_STATE : ctx->status;
}

const char *ag_message(const ag_ctx *ctx) {
    if (!ctx) return "ag_ctx_new: no context could be made";
    return !ctx->status && ctx->intruded ? "ag_ctx: " INTRUSION : ctx->message;
}

void ag_clear_error(ag_ctx *ctx) {
    if (!ctx) return;
    /* The library clears errors of its own attempts, but only the user may forget an intrusion. */
    bool by_user = !ag_this_thread.in_library;
    AG_HOLD_OR_RETURN(ctx, );
    if (by_user) ctx->intruded = false;
    ctx->status = AG_OK;
    ctx->message[0] = '\0';
}

bool ag_forgive(ag_ctx *ctx) {
    if (ctx->status != AG_ERROR_MEMORY) ag_clear_error(ctx);
    return !ctx->status;
}

ag_tensor *ag_fail(ag_ctx *ctx, const char *message) {
    if (!ctx) return NULL;
    return ag_error(ctx, AG_ERROR_EXTERNAL, "fail", AG_EMPTY, "%s", message ? message : "");
}

bool ag_step_error(const ag_step *step, ag_code code, ag_list operands, const char *format, ...) {
    AG_IN_PLAIN_LOCALE;
    char reason[sizeof step->ctx->reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *label = step->op->label ? step->op->label(step) : NULL;
    if (label)
        return ag_error(step->ctx, code, step->op->name, operands, "\"%.64s\": %s", label, reason);
    return ag_error(step->ctx, code, step->op->name, operands, "%s", reason);
}
