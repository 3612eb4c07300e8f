/* A pattern drops the entries of a constant matrix or kernel that are 0, so one product stands for
 * several columns. In IEEE arithmetic such a zero would spread one infinite slope to the others. */
#ifndef AG_SPARSE_CONSTANT_ZEROS_H
#define AG_SPARSE_CONSTANT_ZEROS_H

#include "core/level.h"

/* The `intercept` hook of the batch of seeds. Where a product of seeds and a constant may meet zero
 * times infinity, it leaves out the terms of the zeros. */
bool ag_skip_constant_zeros(ag_level *batch, const ag_step *step, ag_tensor **out);

#endif
