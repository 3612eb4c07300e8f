/* The order in which a tile loop runs a program. Each stage runs its native kernels, one for each
 * type and extent, and then its other instructions in the program's order. A primitive goes to the
 * last stage that it can, so that few values wait in memory for a later one. */
#ifndef AG_BACKEND_INTERPRET_STAGES_H
#define AG_BACKEND_INTERPRET_STAGES_H

#include "ir/program.h"

/* Which kernel of its stage computes a value: none, or 1 + 2 (is f64) + (is per row). */
enum { AG_INTERPRETED, AG_KERNELS_PER_STAGE = 4 };

typedef struct {
    int32_t stage;
    int8_t kernel;
    bool leaves_kernel; /* something outside its kernel uses it */
} ag_staging;

static inline bool ag_in_one_kernel(const ag_staging *a, const ag_staging *b) {
    return a->kernel == b->kernel && a->stage == b->stage;
}

static inline ag_dtype ag_dtype_of_kernel(int kernel) { return kernel > 2 ? AG_F64 : AG_F32; }

/* A constant or a load that no store changes can be read wherever it is first needed. */
static inline bool ag_is_read_on_demand(const ag_program *p, const ag_instruction *in) {
    return in->opcode == AG_OP_CONSTANT ||
           (in->opcode == AG_OP_LOAD && !p->access.at[in->access].shared);
}

/* Fills in `staging`, which is zeroed, for each instruction. Returns the number of stages. */
int ag_find_stages(const ag_program *p, bool native, ag_staging *staging);

#endif
