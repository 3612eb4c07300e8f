/* The rows of the control benchmark: each is a function, its inputs, and its peer. */
#ifndef BENCH_CONTROL_ROWS_H
#define BENCH_CONTROL_ROWS_H

#include "by_hand.h"

#include "support/workloads.h"

enum { MAX_INPUTS = 3, MAX_RESULTS = 2 };

/* The context owns everything here. All tensors are row-major f64. */
typedef struct {
    ag_ctx *ctx;
    bool traced; /* the model is to be its scalar code */
    bench_problem problem;
    ag_fn *function;
    ag_tensor *in[MAX_INPUTS], *out[MAX_RESULTS];
    int input_count, result_count;
    ag_pattern pattern; /* of the one result, if that is sparse; else zeros */
} control_row;

static inline ag_list row_inputs(const control_row *row) {
    return (ag_list){row->in, row->input_count};
}

typedef struct {
    const char *name; /* MODEL/RESULT, and then /traced if it is written as scalar code */
    void (*make)(control_row *row); /* fills in a row that has only its first two fields */
    /* Its peer, if it has one: CasADi's library of MODEL/RESULT, or code written by hand. */
    bool casadi;
    const hand_peer *by_hand;
} row_entry;

/* It ends with an entry that has no name. */
extern const row_entry control_rows[];

#endif
