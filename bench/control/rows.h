/* The rows of the control benchmark: each is a function, its inputs, and the name of its peer. */
#ifndef BENCH_CONTROL_ROWS_H
#define BENCH_CONTROL_ROWS_H

#include "support/workloads.h"

enum { MAX_INPUTS = 3, MAX_RESULTS = 2 };

/* The context owns everything here. All tensors are row-major f64. */
typedef struct {
    ag_ctx *ctx;
    bench_problem problem;
    ag_fn *function;
    ag_tensor *in[MAX_INPUTS], *out[MAX_RESULTS];
    int input_count, result_count;
    ag_pattern pattern; /* of the one result, if that is sparse; else zeros */
} control_row;

typedef struct {
    const char *name;
    void (*make)(control_row *row); /* fills in a row that has only its context */
} row_entry;

/* It ends with an entry that has no name. */
extern const row_entry control_rows[];

#endif
