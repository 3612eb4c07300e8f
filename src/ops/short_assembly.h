/* An eager assembly along a last axis that fits in one vector; see kernels/row_shuffle.h. */
#ifndef AG_OPS_SHORT_ASSEMBLY_H
#define AG_OPS_SHORT_ASSEMBLY_H

#include "ops/rules.h"

/* Fills `whole` from the plain parts of the step. Returns false, having done nothing, if they do
 * not suit. */
bool ag_assemble_by_shuffles(const ag_step *step, const ag_tensor *whole);

#endif
