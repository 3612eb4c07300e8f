/* How an op that has loops of its own is written as C. Its hook `write_c` opens the loops over its
 * batch, and then gives the statements for one item of that. The running sum is
 *
 *     ag_c_over_lines(call, axis);
 *     ag_c_code(call, "$T total = 0;\n"
 *                     "for (long k = 0; k < %ld; k++) $y0[k] = total += $x0[k];", length);
 *
 * $x0 is the first input and $y0 the first result, with a subscript for each axis that no loop has
 * taken; the back end knows their strides. A complex one has a last subscript for the part. $T, $D
 * and $f are those of the first result, as in ag_c_typed. The hooks are in ops/in_c/. */
#ifndef AG_BACKEND_C_CALL_H
#define AG_BACKEND_C_CALL_H

#include "backend/c/unit.h"

#include <ambigrad/types.h>

typedef struct {
    ag_type type;
    const int64_t *stride;
    ag_address at;
    const void *constant; /* its elements, without gaps or repeats, if they are known; or NULL */
    int64_t constants;    /* their number */
} ag_c_operand;

#define AG_C_MOST_SCRATCH 4

typedef struct ag_c_call {
    ag_c_unit *unit;
    ag_c_operand *in, *out;
    int inputs, outputs, rule;
    ag_ints attr;
    /* Set by a hook that treats the parts of complex numbers alike: they are then one more loop. */
    bool loops_over_parts;

    /* The back end's own. */
    int loops, axis_of_loop[AG_RANK_CAPACITY + 1], scratches;
    struct {
        ag_dtype dtype;
        ag_address at;
        int64_t count;
    } scratch[AG_C_MOST_SCRATCH];
} ag_c_call;

/* Each opens loops over the first result's axes, which all operands have or broadcast to: over all
 * but one, which is counted from the end; or over the first few. */
void ag_c_over_lines(ag_c_call *call, int64_t axis);
void ag_c_over_batch(ag_c_call *call, int axes);

/* Opens loops over all axes of the first result, to which the inputs broadcast as in NumPy. */
void ag_c_over_elements(ag_c_call *call);

/* The size of an operand's axis, from the end. */
static inline long ag_c_size(const ag_c_operand *x, int64_t axis) {
    return (long)x->type.shape[x->type.rank + axis];
}

AG_C_FORMAT(2) void ag_c_code(ag_c_call *call, const char *format, ...);

/* Declares a pointer of this name to uninitialised work memory, which is the call's. */
void ag_c_scratch(ag_c_call *call, ag_dtype dtype, const char *name, int64_t count);

/* Writes a call as a block of the present function. */
void ag_c_write_op(ag_c_call *call, const char *name, void (*write_c)(ag_c_call *call));

#endif
