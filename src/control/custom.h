#ifndef AG_CONTROL_CUSTOM_H
#define AG_CONTROL_CUSTOM_H

#include "control/carrier.h"

/* ag_custom, owned by `ctx`: a running call must not make things in the context of a shared `f`. */
ag_fn *ag_custom_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_rules rules);

#endif
