/* A sweep first takes IEEE products, and is repeated with chain only if that gave a NaN. */
#include "scalar/sweep.h"

#include <string.h>

_Static_assert(sizeof(ag_sweep_entry) == sizeof(ag_taped_entry_) &&
                   offsetof(ag_sweep_entry, a) == offsetof(ag_taped_entry_, a),
               "the kernels read the tape's entries");

typedef double lanes_of[AG_SWEEP_LANES];

/* Both return whether a product may be NaN. */

static bool forward(ag_recording f, const ag_sweep_lanes *lanes, lanes_of *t, bool careful) {
    int64_t inputs = (int64_t)f.tape->leading;
    memset(t, 0, sizeof *t * (size_t)inputs);
    for (int j = 0; j < lanes->count; j++)
        for (int64_t k = 0; k < inputs; k++) t[k][j] = lanes->seed[j][k * lanes->stride];
    ag_sweepers()->forward(f.tape->entries, f.tape->leading, f.tape->size, *t, careful);
    bool any_nan = false;
    for (int64_t i = 0; i < f.results; i++) {
        int64_t k = ag_position_of(f.tape, f.result[i]);
        double scale = ag_taped_settled_(f.result[i]).scale;
        for (int j = 0; j < lanes->count; j++) {
            lanes->product[j][i] = k < 0 ? 0 : ag_double_chain(t[k][j], scale);
            any_nan |= isnan(lanes->product[j][i]);
        }
    }
    return any_nan;
}

/* Needs zeros, and leaves them. */
static bool backward(ag_recording f, const ag_sweep_lanes *lanes, lanes_of *g, bool careful) {
    for (int64_t i = 0; i < f.results; i++) {
        int64_t k = ag_position_of(f.tape, f.result[i]);
        double scale = ag_taped_settled_(f.result[i]).scale;
        for (int j = 0; k >= 0 && j < lanes->count; j++)
            g[k][j] += ag_double_chain(lanes->seed[j][i * lanes->stride], scale);
    }
    size_t inputs = f.tape->leading;
    ag_sweepers()->backward(f.tape->entries, inputs, f.tape->size, *g, careful);
    ag_sweep_lanes to = *lanes;
    bool any_nan = false;
    for (size_t k = 0; k < inputs; k++) {
        double sum = 0; /* also NaN for opposite infinities, which only costs the second sweep */
        for (int j = 0; j < AG_SWEEP_LANES; j++) {
            if (j < to.count) to.product[j][k] = g[k][j];
            sum += g[k][j];
        }
        any_nan |= isnan(sum);
    }
    memset(g, 0, sizeof *g * inputs);
    return any_nan;
}

bool ag_sweep_recording(ag_ctx *ctx, ag_recording f, bool reverse, const ag_sweep_lanes *lanes,
                        ag_sweep_memory *memory) {
    size_t bytes = f.tape->size * sizeof(lanes_of);
    if (!ag_block_grow(ctx, &memory->block, bytes)) return false;
    if (!reverse) {
        memory->clean_bytes = 0;
    } else if (memory->clean_bytes < bytes) {
        memset(memory->block, 0, bytes);
        memory->clean_bytes = bytes;
    }
    bool (*sweep)(ag_recording, const ag_sweep_lanes *, lanes_of *, bool) =
        reverse ? backward : forward;
    if (sweep(f, lanes, memory->block, false)) sweep(f, lanes, memory->block, true);
    return true;
}
