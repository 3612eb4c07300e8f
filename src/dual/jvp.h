/* Declares the forms of ag_jvp and ag_taylor that other transforms use while they run. */
#ifndef AG_DUAL_JVP_H
#define AG_DUAL_JVP_H

#include "core/function.h"

/* ag_jvp, owned by `ctx`: a running call must not make things in the context of a shared `f`. */
ag_fn *ag_jvp_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt);

/* ag_taylor along any curve: its last inputs are the first derivative of each of `wrt`, then the
 * second of each, and so on up to `order`. */
ag_fn *ag_taylor_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt, int order);

#endif
