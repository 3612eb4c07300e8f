/* The two sides of a row, ready to be timed, and the comparison of their results. */
#ifndef BENCH_CONTROL_SIDES_H
#define BENCH_CONTROL_SIDES_H

#include "generated.h"
#include "rows.h"
#include "turns.h"

/* A row's plan, with its tensors also as the plain arrays that a solver would pass. */
typedef struct {
    control_row *row;
    ag_fn *plan;
    ag_input in[MAX_INPUTS];
    ag_output out[MAX_RESULTS];
} plan_call;

/* A row's peer, which reads the same inputs and writes results of its own. */
typedef struct {
    generated casadi;
    hand_call by_hand;
    double *out[MAX_RESULTS];
    ag_pattern patterns[MAX_RESULTS]; /* zeros for a result that has all its entries */
} peer_call;

/* Each fills in `*call`, which the side borrows. Failures are recorded in the row's context. */
side plan_side(plan_call *call, control_row *row);
side hand_side(peer_call *call, const plan_call *ours, const hand_peer *peer);
/* generated_close() on `call->casadi` must follow. */
side casadi_side(peer_call *call, const control_row *row, const char *library);

/* Fails the row's context unless the results of the two last calls agree in every entry. */
void compare_results(const control_row *row, const peer_call *peer);

#endif
