/* The primitive behind ag_scatter, which masks what it overwrites as `where` would. */
#ifndef AG_OPS_PLACING_H
#define AG_OPS_PLACING_H

#include "core/op.h"

extern const ag_op ag_overwrite_op;

#endif
