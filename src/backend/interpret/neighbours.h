/* Joins strided moves of adjacent elements, such as the components of small items. One by one, each
 * would copy single elements, and pass over the same cache lines again. Together they are a
 * transposition by whole vectors. */
#ifndef AG_BACKEND_INTERPRET_NEIGHBOURS_H
#define AG_BACKEND_INTERPRET_NEIGHBOURS_H

#include "backend/interpret/loop.h"

/* Rewrites the instructions of a loop of this rank in place, and returns how many are left; or -1
 * if there is no memory. Shared accesses stay as they are. */
int ag_join_neighbours(ag_tile_instruction *code, int length, int rank, ag_bump_allocator memory);

#endif
