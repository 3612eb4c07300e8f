/* Messages between the ranks of the ag_call_on_ranks that this thread is running. */
#ifndef AG_INTEROP_COLLECTIVE_H
#define AG_INTEROP_COLLECTIVE_H

#include "core/error.h"

/* Replaces a row-major array by its sum over all ranks. Returns false after ag_error. */
bool ag_sum_on_ranks(ag_ctx *ctx, const ag_array *x);

#endif
