/* Where an unrolled program stores mostly zeros, as into a sparse Jacobian that is written out in
 * full, it clears that memory at once and stores only the rest. */
#ifndef AG_BACKEND_NATIVE_CLEARS_H
#define AG_BACKEND_NATIVE_CLEARS_H

#include "ir/program.h"

typedef struct {
    ag_address start;
    size_t bytes;
} ag_clear;

typedef AG_VECTOR_OF(ag_clear) ag_clears;

/* Lists the clears in `kept` memory. Gives for each instruction whether it is a store that they
 * make needless, or NULL if there is no memory. */
const bool *ag_find_clears(const ag_program *p, ag_bump_allocator memory, ag_bump_allocator kept,
                           ag_clears *clears);

#endif
