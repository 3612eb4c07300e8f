/* Digests tell whether two tensors are the same, without keeping the first. */
#ifndef AG_CORE_DIGEST_H
#define AG_CORE_DIGEST_H

#include "core/level.h"

/* Of the bits of the elements in row-major order, whatever the strides. */
uint64_t ag_array_digest(ag_ctx *ctx, const ag_array *x);

/* Of the values under all wrappers; for a recorded tensor, of how it is computed. */
uint64_t ag_digest(ag_list tensors);

/* Of the op, the attributes and the inputs. */
uint64_t ag_step_digest(const ag_step *step);

#endif
