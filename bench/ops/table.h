/* The ops that are timed, each with its operands and attributes. */
#ifndef BENCH_OPS_TABLE_H
#define BENCH_OPS_TABLE_H

typedef enum { ELEMENTWISE, VIEW, OTHER } op_family;

typedef struct {
    const char *op;
    op_family family;
    const char *operands;   /* a letter each; see operand_of() */
    const char *attributes; /* JSON members; N stands for the side of a matrix */
} timed_op;

extern const timed_op timed_ops[];
extern const int timed_op_count;

#endif
