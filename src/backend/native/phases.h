/* The order in which an unrolled program runs; see unrolled.h. */
#ifndef AG_BACKEND_NATIVE_PHASES_H
#define AG_BACKEND_NATIVE_PHASES_H

#include "ir/program.h"

/* Even phases are uniform, and odd ones have lanes. Each stage is a kernel, and then calls. */
typedef struct {
    int32_t phase, stage;
} ag_timing;

static inline bool ag_has_lanes(int32_t phase) { return phase % 2; }

typedef struct {
    ag_timing *of; /* each instruction */
    int32_t phases;
    int32_t *first_stage; /* of each phase among all stages, and then their number */
    /* Given: if not 0, a stage of lanes ends after so many primitives, in the program's order. */
    int32_t segment;
} ag_phases;

static inline int32_t ag_stage_number(const ag_phases *order, ag_timing when) {
    return order->first_stage[when.phase] + when.stage;
}

static inline ag_timing ag_last_stage(const ag_phases *order, int32_t phase) {
    return (ag_timing){phase, order->first_stage[phase + 1] - order->first_stage[phase] - 1};
}

/* False if there is no memory. */
bool ag_find_phases(const ag_program *p, ag_bump_allocator memory, ag_phases *order);

#endif
