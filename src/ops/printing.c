/* Prints a tensor's type and elements as text. */
#include "ops/printing.h"

#include "core/plain_locale.h"
#include "ops/rules.h"

#include <errno.h>

/* A tensor with more elements than this shows only the ends of each axis. */
#define SHOWN_WHOLE 200
#define END_ITEMS 3

static void print_element(FILE *stream, ag_dtype dtype, char *at) {
    double parts[2];
    int digits = ag_real_dtype(dtype) == AG_F32 ? 6 : 10;
    ag_cast_kernel(dtype, AG_C128)(1, (char *[]){at, (char *)parts}, 0);
    if (dtype == AG_BOOL)
        fputs(parts[0] != 0 ? "true" : "false", stream);
    else if (dtype == AG_I64)
        fprintf(stream, "%lld", (long long)*(const int64_t *)at);
    else if (ag_is_complex(dtype))
        fprintf(stream, "%.*g%+.*gi", digits, parts[0], digits, parts[1]);
    else
        fprintf(stream, "%.*g", digits, parts[0]);
}

static void print_axis(FILE *stream, const ag_array *x, int axis, char *at) {
    if (axis == x->rank) {
        print_element(stream, x->dtype, at);
        return;
    }
    int64_t size = x->shape[axis];
    bool elided = ag_elements(x->type) > SHOWN_WHOLE && size > 2L * END_ITEMS;
    fputc('[', stream);
    for (int64_t k = 0; k < size; k++) {
        if (k && axis + 1 == x->rank) fputs(", ", stream);
        if (k && axis + 1 < x->rank) fprintf(stream, ",\n%*s", axis + 1, "");
        if (elided && k == END_ITEMS) {
            fputs("...", stream);
            k = size - END_ITEMS - 1;
        } else {
            print_axis(stream, x, axis + 1, at + k * x->stride[axis] * ag_dtype_size(x->dtype));
        }
    }
    fputc(']', stream);
}

void ag_print_array(FILE *stream, const ag_array *x) {
    if (ag_elements(x->type))
        print_axis(stream, x, 0, x->data);
    else
        fputs("[]", stream);
}

void ag_print_name(FILE *stream, const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < ' ' || *c == 0x7f)
            fprintf(stream, "\\x%02x", *c);
        else
            fputc(*c, stream);
}

ag_code ag_print_with(ag_ctx *ctx, const char *op, FILE *stream, ag_printer *printer,
                      const void *subject) {
    if (!stream) ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the stream is NULL");
    if (ctx->status) return ctx->status;
    AG_IN_PLAIN_LOCALE;
    printer(stream, subject);
    if (fflush(stream) || ferror(stream))
        ag_error(ctx, AG_ERROR_EXTERNAL, op, AG_EMPTY, "cannot write: %s",
                 ag_errno_text(errno).text);
    return ctx->status;
}

static void print_tensor(FILE *stream, const void *subject) {
    const ag_tensor *x = subject, *plain = x;
    while (plain->level) plain = plain->value;
    if (ag_name_of(x)) {
        ag_print_name(stream, ag_name_of(x));
        fputs(": ", stream);
    }
    fprintf(stream, "%s%c", ag_type_text(x->type).text, x->rank > 1 ? '\n' : ' ');
    ag_print_array(stream, &plain->array);
    fputc('\n', stream);
}

ag_code ag_print(FILE *stream, ag_tensor *x) {
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    if (!ag_plain_value("print", x)) return ag_failure(AG_LIST(x));
    return ag_print_with(x->ctx, "print", stream, print_tensor, x);
}
