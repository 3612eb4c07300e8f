/* Where a linear step takes the elements of one of its operands, as arrays of row-major positions.
 * First each element is added into a place of a middle array, as in a sum or a scatter. Then each
 * element of the result reads one place of that, as in a gather or a broadcast. Most steps do only
 * one of the two. */
#ifndef AG_SPARSE_REPEATS_MOVEMENT_H
#define AG_SPARSE_REPEATS_MOVEMENT_H

#include "sparse/repeats/tangent_program.h"

/* A half that changes nothing has no array. */
typedef struct {
    int64_t operand_count, middle_count, result_count;
    const int32_t *to;   /* for each element of the operand */
    const int32_t *from; /* for each element of the result */
} ag_movement;

/* False after an error, or if an index is out of range. */
bool ag_find_movement(const ag_linear_step *s, int operand, ag_bump_allocator memory,
                      ag_movement *movement);

#endif
