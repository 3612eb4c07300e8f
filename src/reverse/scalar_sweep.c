/* A sweep first takes IEEE products, and is repeated with chain only if that gave a NaN. */
#include "reverse/scalar_sweep.h"

#include <string.h>

/* The width that every instruction set has. */
typedef double pair __attribute__((vector_size(16)));
enum { PAIRS = AG_SWEEP_LANES / 2 };
typedef pair lanes_of[PAIRS];

#define EACH_PAIR(p) _Pragma("GCC unroll 8") for (int p = 0; p < PAIRS; p++)

AG_INLINE_ pair times(pair t, double slope, bool careful) {
    if (!careful) return t * slope;
    return (pair){ag_double_chain(t[0], slope), ag_double_chain(t[1], slope)};
}

static pair seed_pair(const ag_sweep_lanes *lanes, int p, int64_t i) {
    pair seed = {0};
    for (int j = 0; j < 2; j++)
        if (2 * p + j < lanes->count) seed[j] = lanes->seed[2 * p + j][i * lanes->stride];
    return seed;
}

/* Returns whether it wrote a NaN. */
AG_INLINE_ bool deliver(const ag_sweep_lanes *lanes, int p, int64_t i, pair product) {
    for (int j = 0; j < 2; j++)
        if (2 * p + j < lanes->count) lanes->product[2 * p + j][i] = product[j];
    return isunordered(product[0], product[1]);
}

AG_INLINE_ bool forward(ag_recording f, const ag_sweep_lanes *lanes, lanes_of *t, bool careful) {
    const ag_taped_entry_ *entry = f.tape->entries;
    size_t inputs = f.tape->leading, size = f.tape->size;
    for (size_t k = 0; k < inputs; k++) EACH_PAIR(p) t[k][p] = seed_pair(lanes, p, (int64_t)k);
    for (size_t k = inputs; k < size; k++) {
        ag_taped_entry_ e = entry[k];
        EACH_PAIR(p) t[k][p] = times(t[e.a][p], e.da, careful) + times(t[e.b][p], e.db, careful);
    }
    bool any_nan = false;
    for (int64_t i = 0; i < f.results; i++) {
        int64_t k = ag_position_of(f.tape, f.result[i]);
        EACH_PAIR(p) {
            pair product = k < 0 ? (pair){0} : times(t[k][p], f.result[i].scale, careful);
            any_nan |= deliver(lanes, p, i, product);
        }
    }
    return any_nan;
}

/* Needs zeros, and leaves them. */
AG_INLINE_ bool backward(ag_recording f, const ag_sweep_lanes *lanes, lanes_of *g, bool careful) {
    const ag_taped_entry_ *entry = f.tape->entries;
    size_t inputs = f.tape->leading;
    for (int64_t i = 0; i < f.results; i++) {
        int64_t k = ag_position_of(f.tape, f.result[i]);
        if (k >= 0) EACH_PAIR(p) g[k][p] += times(seed_pair(lanes, p, i), f.result[i].scale, true);
    }
    for (size_t k = f.tape->size; k-- > inputs;) {
        ag_taped_entry_ e = entry[k];
        EACH_PAIR(p) {
            pair adjoint = g[k][p];
            g[k][p] = (pair){0};
            g[e.a][p] += times(adjoint, e.da, careful);
            g[e.b][p] += times(adjoint, e.db, careful);
        }
    }
    bool any_nan = false;
    for (size_t k = 0; k < inputs; k++) EACH_PAIR(p) {
            any_nan |= deliver(lanes, p, (int64_t)k, g[k][p]);
            g[k][p] = (pair){0};
        }
    return any_nan;
}

bool ag_sweep_recording(ag_ctx *ctx, ag_recording f, bool reverse, const ag_sweep_lanes *lanes,
                        ag_sweep_memory *memory) {
    size_t bytes = f.tape->size * sizeof(lanes_of);
    if (!ag_block_grow(ctx, &memory->block, bytes)) return false;
    if (!reverse) {
        memory->clean_bytes = 0;
        if (forward(f, lanes, memory->block, false)) forward(f, lanes, memory->block, true);
        return true;
    }
    if (memory->clean_bytes < bytes) {
        memset(memory->block, 0, bytes);
        memory->clean_bytes = bytes;
    }
    if (backward(f, lanes, memory->block, false)) backward(f, lanes, memory->block, true);
    return true;
}
