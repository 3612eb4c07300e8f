/* Machine code for a whole loop, from the unrolled program of its step.
 *
 * The loop runs a tile of steps at a time. Each element of a slice has a row in the tile, with a
 * place for each step, and each element of the state or of a parameter has a slot. One kernel then
 * takes all steps of the tile, with the state in registers.
 *
 * That kernel waits for its own results, so it should do little else. In a step without lanes,
 * what does not depend on the state runs before it, with the steps as lanes. What the state does
 * not depend on runs after it in the same way. A backward pass thus gets its residuals from the
 * first kernel, and adds up the gradients of parameters in the last.
 *
 * A step with lanes, as under vmap, takes a few vectors of them through all steps, and then the
 * next.
 *
 * Start at ag_compile_recurrence in recurrence.c. recurrence_parts.h has what the other files of
 * that name do for it. */
#ifndef AG_BACKEND_NATIVE_RECURRENCE_H
#define AG_BACKEND_NATIVE_RECURRENCE_H

#include "backend/native/native.h"

typedef struct {
    /* Speculative, with one axis. Its bases are the inputs (state, slices, parameters) and then the
     * results (next state, outputs). It takes them all to be of its own real type. */
    const ag_program *step;
    ag_dtype dtype;
    int inputs, carried, scanned;
    const bool *summed; /* for each state: its result is a term, which the loop adds to it */
    bool stops; /* the step does not read state 0, and makes it NaN to end the loop, or else 0 */
    int64_t most_steps;
    bool backwards;           /* the first step has the last slices and outputs */
    const ag_array *in, *out; /* those of a call, without data */
} ag_recurrence_source;

typedef struct ag_recurrence ag_recurrence;

/* The code in `kept` memory, which can run once the module is loaded. NULL after an error, or if
 * the step calls a function, or if lanes in several vectors depend on each other. */
const ag_recurrence *ag_compile_recurrence(const ag_recurrence_source *source, ag_module *module,
                                           ag_bump_allocator kept);

int64_t ag_recurrence_scratch(const ag_recurrence *code);

/* The arrays have their own types, and a first axis if they are scanned or stacked. State 0 of a
 * loop that stops is a bool that says whether it goes on. */
typedef struct {
    const ag_array *in, *out;
    int64_t steps;
    char *scratch;
} ag_recurrence_call;

/* False if a guard has failed; the results are then undefined. They do not depend on the threads.
 */
bool ag_run_recurrence(const ag_recurrence *code, const ag_recurrence_call *call);

#endif
