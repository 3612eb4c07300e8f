/* Copying a finished program an instruction at a time, for a pass that changes some on the way. */
#ifndef AG_IR_COPY_H
#define AG_IR_COPY_H

#include "ir/build.h"

typedef struct {
    const ag_program *from;
    ag_builder b;
    ag_value *copy; /* of each value */
    ag_value *lanes;
} ag_copier;

/* False if there is no memory. */
bool ag_begin_copy(ag_copier *c, const ag_program *p, ag_bump_allocator memory);

/* Sets the copy of a value, with its guard. A function is expanded as far as the builder says. */
void ag_copy_instruction(ag_copier *c, ag_value v);

/* The program, in which sums over the lanes that are only scaled and added up have become one. NULL
 * if there is no memory. It must be speculative, and its guards not yet placed. */
const ag_program *ag_merge_lane_sums(const ag_program *p, ag_bump_allocator memory);

#endif
