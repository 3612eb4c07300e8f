/* A loop whose step unrolls, as machine code for all its steps (backend/native/recurrence.h). The
 * code is speculative, so the loop keeps the plan of its step too. */
#ifndef AG_PLAN_FLOW_MACHINE_LOOP_H
#define AG_PLAN_FLOW_MACHINE_LOOP_H

#include "backend/native/recurrence.h"
#include "plan/flow/flow.h"

/* A block. */
typedef struct ag_machine_loop {
    const ag_recurrence *code;
    ag_arena arena;
    ag_mapping_of_code mapping;
} ag_machine_loop;

/* For a call that is being prepared. The context owns the result. NULL if the loop has no such
 * form, or after an error. */
ag_machine_loop *ag_compile_loop(const ag_frame *frame);

#endif
