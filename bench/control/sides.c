/* Prepares the calls of a plan and of its peer, and compares what they give. */
#include "sides.h"

#include "support/compare.h"

#include <math.h>
#include <string.h>

/* Of each entry; and of the largest one, which bounds the error of a sum that cancels. */
static const double RELATIVE_TOLERANCE = 1e-11, TOLERANCE_OF_LARGEST = 1e-13;

static void call_on_arrays(void *user) {
    const plan_call *c = user;
    ag_call_arrays(c->plan, (ag_inputs){c->in, c->row->input_count},
                   (ag_outputs){c->out, c->row->result_count});
}

/* A row-major tensor's own elements. */
static double *elements(ag_tensor *x) { return (double *)ag_data(x); }

static ag_output array_of(ag_tensor *x) {
    ag_output array = {elements(x), ag_rank(x), .shape = {0}};
    for (int k = 0; k < array.rank; k++) array.shape[k] = ag_size(x, k);
    return array;
}

side plan_side(plan_call *call, control_row *row) {
    *call = (plan_call){.row = row, .plan = ag_compile(row->function)};
    for (int k = 0; k < row->result_count; k++) call->out[k] = array_of(row->out[k]);
    for (int k = 0; k < row->input_count; k++) {
        ag_output array = array_of(row->in[k]);
        call->in[k] = (ag_input){array.data, array.rank, .shape = {0}};
        memcpy(call->in[k].shape, array.shape, sizeof array.shape);
    }
    return (side){.name = "ambigrad", .call = call_on_arrays, .user = call};
}

side hand_side(peer_call *call, const plan_call *ours, const hand_peer *peer) {
    const control_row *row = ours->row;
    int64_t scratch = peer->scratch_count ? peer->scratch_count(ours->in) : 0;
    *call = (peer_call){
        .by_hand = {ours->in, call->out, elements(ag_zeros(row->ctx, AG_F64, AG_SHAPE(scratch)))}};
    for (int k = 0; k < row->result_count; k++)
        call->out[k] = elements(ag_full(row->ctx, AG_F64, ag_shape_of(row->out[k]), NAN));
    if (peer->complete && !ag_status(row->ctx)) peer->complete(&call->by_hand);
    return (side){.name = peer->name, .call = peer->call, .user = &call->by_hand};
}

side casadi_side(peer_call *call, const control_row *row, const char *library) {
    *call = (peer_call){.casadi =
                            generated_open(row->ctx, library, row_inputs(row), row->result_count)};
    for (int k = 0; k < row->result_count && !ag_status(row->ctx); k++) {
        call->out[k] = call->casadi.out[k];
        call->patterns[k] = generated_pattern(&call->casadi, k);
    }
    return (side){.name = "CasADi", .call = generated_call, .user = &call->casadi};
}

/* All entries of a result as a vector, since the two sides' patterns may list different zeros.
 * Without a pattern, `values` has them all, and there are `count`. */
static ag_tensor *all_entries(ag_ctx *ctx, const double *values, ag_pattern pattern,
                              int64_t count) {
    if (!pattern.row_start) return ag_from(ctx, AG_F64, AG_SHAPE(count), values);
    ag_tensor *all = ag_zeros(ctx, AG_F64, AG_SHAPE(pattern.rows * pattern.columns));
    double *dense = elements(all);
    for (int64_t i = 0; dense && i < pattern.rows; i++)
        for (int64_t k = pattern.row_start[i]; k < pattern.row_start[i + 1]; k++)
            dense[i * pattern.columns + pattern.column[k]] = values[k];
    return all;
}

void compare_results(const control_row *row, const peer_call *peer) {
    ag_mark mark = ag_mark_now(row->ctx);
    for (int k = 0; k < row->result_count && !ag_status(row->ctx); k++) {
        int64_t count = ag_count(row->out[k]);
        ag_tensor *ours = all_entries(row->ctx, elements(row->out[k]), row->pattern, count);
        ag_tensor *theirs = all_entries(row->ctx, peer->out[k], peer->patterns[k], count);
        phrase why = difference(ours, theirs, RELATIVE_TOLERANCE,
                                TOLERANCE_OF_LARGEST * largest_part(theirs));
        if (why.text[0])
            ag_fail(row->ctx, say("result %d differs from the peer's: %s", k, why.text).text);
    }
    ag_collect(mark, AG_EMPTY);
}
