/* Rows named FAMILY.OP/MODE/SIZE: an op's value and VJP at three sizes of its own, eager and
 * compiled. python/math_peers.py repeats them in PyTorch and JAX, on the saved operands. */
#ifndef BENCH_OPS_MATH_ROWS_H
#define BENCH_OPS_MATH_ROWS_H

#include "calls.h"

enum { SIZE_COUNT = 3, MOST_MATH_OPERANDS = 4 };

typedef enum {
    REALS,     /* uniform between low and high */
    CONSTANTS, /* the same, but without a derivative */
    COMPLEXES, /* both parts as REALS */
    INDICES,   /* into the axis `low` of the first operand */
    ASCENDING, /* a vector whose gaps are between low and high, scaled to run from 0 to 1 */
    DEFINITE,  /* symmetric positive definite matrices */
    ROTATIONS, /* the matrices of rotation vectors, which have the shape and are as REALS */
} operand_kind;

typedef struct {
    operand_kind kind;
    double low, high;
    const char *shapes[SIZE_COUNT]; /* small, large and batched, as JSON lists */
} math_operand;

typedef struct {
    const char *name;       /* FAMILY.OP, or FAMILY.OP:VARIANT; NULL ends a table */
    const char *attributes; /* JSON members */
    math_operand operands[MOST_MATH_OPERANDS];
    int result; /* which of the op's results is timed and differentiated */
} math_row;

extern const math_row function_rows[], matrix_rows[];

/* Prints a JSON line for each row that `how` picks, and adds to the counts. */
void time_math_rows(const settings *how, int *rows, int *failures);

#endif
