/* An op's prepared state as a block, which discards it when freed. */
#ifndef AG_CORE_PREPARE_H
#define AG_CORE_PREPARE_H

#include "core/op.h"

typedef struct {
    const ag_op *op;
    int64_t scratch_bytes;
    _Alignas(AG_ALIGNMENT) char state[];
} ag_prepared;

/* Gives one reference, or NULL with an error. Equal frames share a state, unless they have a
 * payload. */
ag_prepared *ag_prepare_cached(const ag_frame *frame);

/* The same for a call that gets one thread, and needs scratch memory for no more. */
ag_prepared *ag_prepare_for_one_thread(const ag_frame *frame);

#endif
