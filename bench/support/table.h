/* A benchmark that is a table of functions, each at two sizes. It prints a JSON line a row, in
 * which `set_up` is the time to make the function. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include "workloads.h"

typedef struct {
    ag_ctx *ctx;
    const int64_t *size;
    bench_problem problem;
    ag_fn *function;
    ag_tensor *in[MAX_PROBLEM_INPUTS], *out[MAX_PARAMETERS];
    int inputs;
    bool sparse, eager; /* it has a pattern to report; it is timed without a plan */
} row;

static inline ag_list inputs_of(const row *r) { return (ag_list){r->in, r->inputs}; }

static inline void add_input(row *r, int stream, ag_dtype dtype, ag_ints shape, double low,
                             double high) {
    r->in[r->inputs++] = stream_tensor(r->ctx, stream, dtype, shape, low, high);
}

typedef struct {
    const char *name;
    ag_fn *(*make)(row *r); /* also adds the inputs */
    int64_t sizes[2][4];
} table_entry;

/* The whole of main(). */
int time_table(const table_entry *table, size_t entries, int argc, char **argv);

#endif
