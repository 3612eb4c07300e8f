/* The ops that a step may name. A table is a file that lists its ops for step_table.inc. */
#ifndef TESTS_STEP_TABLES_H
#define TESTS_STEP_TABLES_H

#include "step.h"

enum { ANY_COUNT = -1 };

typedef struct op_entry {
    const char *name; /* NULL ends a table */
    int operands, results;
    void (*run)(const program_step *s, ag_tensor **x, ag_tensor **y);
} op_entry;

extern const op_entry basic_steps[], function_steps[], matrix_steps[], flow_steps[];

static inline ag_ints ints(const int_list *list) { return (ag_ints){list->at, list->count}; }

#define UNARY(name, ...) OP(name, 1, x[0])
#define BINARY(name, ...) OP(name, 2, x[0], x[1])
#define ALONG_AXIS(name) OP(name, 1, x[0], (int)s->axis)

#endif
