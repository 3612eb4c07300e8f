/* Evaluation of steps on plain tensors. */
#ifndef AG_CORE_EVALUATE_H
#define AG_CORE_EVALUATE_H

#include "core/op.h"

void ag_evaluate(const ag_step *step, ag_tensor **out);

/* An op's prepared state as a block, which discards it when freed. */
typedef struct {
    const ag_op *op;
    int64_t scratch_bytes;
    _Alignas(AG_ALIGNMENT) char state[];
} ag_prepared;

/* Gives one reference, or NULL with an error. */
ag_prepared *ag_prepare(const ag_frame *frame);

#endif
