/* Traced code that branches, where no values tell which way: in the step of a scan, say, or after
 * foreign code in a plan. It becomes one op, which calls a compiled function when the values have
 * come. So its branches are that function's guards, and its derivatives are such ops too. */
#ifndef AG_TRACE_DEFERRED_H
#define AG_TRACE_DEFERRED_H

#include "core/function.h"

/* Calls `f`, whose results have these types, as that op. */
void ag_call_deferred(ag_ctx *ctx, ag_fn *f, ag_list in, const ag_type *type, ag_tensor **out);

#endif
