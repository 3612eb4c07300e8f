/* The native kernels of a tile loop, which are compiled once its values have their places. */
#ifndef AG_BACKEND_INTERPRET_NATIVE_KERNELS_H
#define AG_BACKEND_INTERPRET_NATIVE_KERNELS_H

#include "backend/interpret/layout.h"
#include "backend/interpret/stages.h"

typedef struct {
    const ag_program *program;
    const ag_staging *staging;
    /* Lists of instructions: for each stage those that are interpreted, then those of each kernel.
     */
    const ag_value *first, *next;
    int stages;
    const ag_walk *placed; /* each value */
    ag_loop *loop;
} ag_staged_loop;

/* Adds the kernels to the module, and takes the sums that they do out of the loop. False if there
 * is no memory. */
bool ag_compile_stages(const ag_staged_loop *staged, ag_module *module);

#endif
