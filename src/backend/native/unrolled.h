/* Machine code for the program of a whole plan: straight code on uniform values and on lanes.
 *
 * Such a program runs in phases. A uniform phase runs once, on scalars. A phase of lanes runs on
 * one tile of them after another, between moves that bring the tile's inputs into rows and its
 * results out. A value that is packed, summed over the lanes or taken from one lane ends a phase.
 * Within a phase, the functions that are not inlined end a stage, and those of one kind share a
 * call. So a program without either, and without lanes, is a single function.
 *
 * phases.c finds that order, unrolled.c lays out the memory and compiles, and tiles.c runs. */
#ifndef AG_BACKEND_NATIVE_UNROLLED_H
#define AG_BACKEND_NATIVE_UNROLLED_H

#include "backend/native/native.h"

/* What an instruction of straight code takes, with its share of loads and spills. */
#define AG_INSTRUCTION_NS 0.1
#define AG_DIVISION_NS 1.5

typedef struct ag_unrolled ag_unrolled;

/* How many times longer each instruction takes in code of this length. */
double ag_slowdown_by_fetching(double instructions);

/* An estimate of the time of a run, with vectors of so many lanes. */
double ag_estimate_unrolled(const ag_program *p, int lanes);

/* The code of a speculative program with one axis and one real type, in `kept` memory; NULL if
 * there is none. It can run once the module is loaded. */
const ag_unrolled *ag_compile_unrolled(const ag_program *p, ag_module *module,
                                       ag_bump_allocator kept);

/* What a run needs at AG_BASE_WORKSPACE. */
int64_t ag_unrolled_workspace(const ag_unrolled *code);

/* False if a guard has failed; the results are then undefined. They do not depend on the threads.
 */
bool ag_run_unrolled(const ag_unrolled *code, char *const *bases);

#endif
