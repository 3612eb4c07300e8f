/* Computes a step at once, when no level tracks any of its inputs. */
#ifndef AG_CORE_EVALUATE_H
#define AG_CORE_EVALUATE_H

#include "core/op.h"

void ag_evaluate(const ag_step *step, ag_tensor **out);

/* Runs a kernel on plain inputs, some of which may be NULL, into new tensors of one type. Output k
 * is made only if bit k of `wanted` is set; the highest set bit is the kernel's last output. */
void ag_evaluate_kernel(ag_kernel *kernel, bool heavy, ag_list in, ag_type type, unsigned wanted,
                        ag_tensor **out);

/* A row-major copy of a plain tensor. */
ag_tensor *ag_dense_copy(ag_tensor *x);

#endif
