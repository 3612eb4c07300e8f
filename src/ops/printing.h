/* What everything that the library prints shares. */
#ifndef AG_OPS_PRINTING_H
#define AG_OPS_PRINTING_H

#include "core/error.h"

#include <stdio.h>

typedef void ag_printer(FILE *stream, const void *subject);

/* Runs a printer in the C locale, so that numbers have a point, and reports a failed write. */
ag_code ag_print_with(ag_ctx *ctx, const char *op, FILE *stream, ag_printer *printer,
                      const void *subject);

void ag_print_array(FILE *stream, const ag_array *x);

/* A user's text, with control characters escaped so that it stays on its line. */
void ag_print_name(FILE *stream, const char *name);

#endif
