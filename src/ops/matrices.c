/* How the public ops on matrices check their operands and hand out their results. */
#include "ops/matrices.h"

#include <inttypes.h>

ag_tensor *ag_enter_matrices(const char *op, ag_list operands, bool square) {
    ag_ctx *ctx = ag_enter(op, operands);
    ag_tensor *a = operands.at[0];
    if (!ctx) return NULL;
    if (a->rank < 2)
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "a matrix needs at least 2 axes");
    const int64_t *side = a->shape + a->rank - 2;
    if (square && side[0] != side[1])
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                        "the matrix is not square (%" PRId64 " by %" PRId64 ")", side[0], side[1]);
    return ag_blame(op, operands, ag_convert(a, ag_floating(a->dtype)));
}

void ag_clear_places(ag_tensor **const *place, int count) {
    for (int k = 0; k < count; k++)
        if (place[k]) *place[k] = NULL;
}

ag_code ag_hand_out(const char *op, ag_tensor *a, ag_list results, ag_tensor **const *place) {
    if (!ag_blame(op, AG_LIST(a), a)) return a->ctx->status;
    for (int k = 0; k < results.count; k++)
        if (place[k]) *place[k] = results.at[k];
    return AG_OK;
}
