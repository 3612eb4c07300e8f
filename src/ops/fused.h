/* Composites: ops that state only their value, in other ops. */
#ifndef AG_OPS_FUSED_H
#define AG_OPS_FUSED_H

#include "ops/rules.h"

/* A pure function of its arguments. */
typedef ag_tensor *ag_formula(ag_list in, ag_ints attr);

/* Evaluates a formula. On large tensors it runs as a cached plan, and so do its derivatives, which
 * saves a pass over memory for each of its ops. The definition is therefore in plan/. */
ag_tensor *ag_fused(ag_formula *formula, ag_list in, ag_ints attr);

#endif
