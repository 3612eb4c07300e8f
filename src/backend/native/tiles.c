/* Runs an unrolled program: its phases in turn, and a phase of lanes a tile at a time. */
#include "backend/native/tiles.h"

#include "backend/native/phases.h"
#include "kernels/capacity.h"
#include "kernels/move.h"

#include <stdatomic.h>

static inline bool run_stages(const ag_phase *phase, int64_t lanes, char *const *bases, char *own) {
    for (const ag_stage *stage = phase->stage; stage < phase->stage + phase->stages; stage++) {
        if (stage->kernel && stage->kernel(lanes, bases)) return false;
        for (int32_t c = 0; c < stage->calls; c++) {
            const ag_batched_call *call = &stage->call[c];
            char *argument[AG_MOST_ARGUMENTS];
            for (int k = 0; k < AG_MOST_ARGUMENTS; k++)
                argument[k] = call->argument[k] < 0 ? NULL : own + call->argument[k];
            call->kernel(call->count, argument, 0);
        }
    }
    return true;
}

typedef struct {
    const ag_unrolled *code;
    const ag_phase *phase;
    char *const *bases;
    atomic_bool *failed;
} job;

/* Sets the lanes of some rows past the first `lanes`, each from one element of `from`. */
static void fill_spare_lanes(const ag_unrolled *code, char *rows, int64_t count, int64_t lanes,
                             ag_plane from) {
    ag_plane spare = {rows + lanes * ag_dtype_size(code->dtype), code->tile, 1};
    if (lanes < code->tile) ag_movers()->of[code->dtype](count, code->tile - lanes, &from, &spare);
}

static char *memory_of(const job *work, const ag_move *move, int64_t lane) {
    return ag_resolve(work->bases, move->memory) +
           lane * move->lane_stride * ag_dtype_size(work->code->dtype);
}

static bool run_tile(const job *work, int64_t first, int64_t lanes, char *rows) {
    const ag_unrolled *code = work->code;
    const ag_phase *phase = work->phase;
    ag_mover *mover = ag_movers()->of[code->dtype];
    for (int32_t k = 0; k < phase->loads.count; k++) {
        const ag_move *in = &phase->loads.at[k];
        mover(in->rows, lanes,
              &(ag_plane){memory_of(work, in, first), in->row_stride, in->lane_stride},
              &(ag_plane){rows + in->first_row, code->tile, 1});
        fill_spare_lanes(code, rows + in->first_row, in->rows, lanes,
                         (ag_plane){memory_of(work, in, first + lanes - 1), in->row_stride, 0});
    }
    char *shared = work->bases[AG_BASE_WORKSPACE];
    int64_t passed = first * ag_dtype_size(code->dtype);
    char *bases[AG_TILE_BASES] = {NULL, shared, shared + passed, (char *)code->tables + passed,
                                  rows};
    if (!run_stages(phase, code->tile, bases, rows)) return false;
    for (int32_t k = 0; k < phase->stores.count; k++) {
        const ag_move *out = &phase->stores.at[k];
        char *from = rows + out->first_row, *to = memory_of(work, out, first);
        /* A mover is fastest where it writes in order. */
        if (out->row_stride == 1)
            mover(lanes, out->rows, &(ag_plane){from, 1, code->tile},
                  &(ag_plane){to, out->lane_stride, 1});
        else
            mover(out->rows, lanes, &(ag_plane){from, code->tile, 1},
                  &(ag_plane){to, out->row_stride, out->lane_stride});
    }
    return true;
}

static bool run_chunk(const job *work, int64_t chunk, char *rows) {
    static const double zero = 0;
    const ag_unrolled *code = work->code;
    const ag_phase *phase = work->phase;
    int64_t begin = chunk * code->chunk, end = ag_min64(begin + code->chunk, code->tiles);
    int64_t summed = phase->sums * code->tile, size = ag_dtype_size(code->dtype);
    char *terms = rows + phase->first_summed_row,
         *totals = end - begin > 1 ? terms + summed * size : terms;
    for (int64_t tile = begin; tile < end; tile++) {
        int64_t first = tile * code->tile, lanes = ag_min64(code->tile, code->lanes - first);
        if (!run_tile(work, first, lanes, rows)) return false;
        if (!summed) continue;
        fill_spare_lanes(code, terms, phase->sums, lanes, (ag_plane){(char *)&zero, 0, 0});
        if (tile > begin)
            ag_binary_kernel(AG_RULE_add, code->dtype)(summed, (char *[]){totals, terms, totals},
                                                       0);
        else if (totals != terms)
            memcpy(totals, terms, (size_t)(summed * size));
    }
    char *sums = work->bases[AG_BASE_WORKSPACE] + phase->first_sum + chunk * phase->sums * size;
    if (summed) ag_reducer_for(AG_SUM, code->dtype)->rows(phase->sums, code->tile, totals, sums);
    return true;
}

static void run_chunks(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    const ag_unrolled *code = work->code;
    char *rows = work->bases[AG_BASE_WORKSPACE] + code->shared_bytes + thread * code->thread_bytes;
    for (int64_t chunk = begin; chunk < end && !*work->failed; chunk++)
        if (!run_chunk(work, chunk, rows)) *work->failed = true;
}

/* Pairwise, so that a sum of single precision stays accurate however many chunks there are. */
static void add_up_chunks(const job *work) {
    const ag_unrolled *code = work->code;
    int64_t count = work->phase->sums, bytes = count * ag_dtype_size(code->dtype);
    char *sums = work->bases[AG_BASE_WORKSPACE] + work->phase->first_sum;
    for (int64_t left = code->chunks; left > 1 && count; left -= left / 2)
        ag_binary_kernel(AG_RULE_add, code->dtype)(
            left / 2 * count, (char *[]){sums, sums + (left - left / 2) * bytes, sums}, 0);
}

static bool run_lanes(const ag_unrolled *code, const ag_phase *phase, char *const *bases) {
    atomic_bool failed = false;
    job work = {code, phase, bases, &failed};
    if (code->capacity == 1)
        run_chunks(&work, 0, code->chunks, 0);
    else
        ag_parallel_for(code->chunks, ag_threads_within(code->capacity, code->work), run_chunks,
                        &work);
    if (!failed) add_up_chunks(&work);
    return !failed;
}

bool ag_run_unrolled(const ag_unrolled *code, char *const *bases) {
    for (int32_t k = 0; k < code->clears.count; k++)
        memset(ag_resolve(bases, code->clears.at[k].start), 0, code->clears.at[k].bytes);
    for (int k = 0; k < code->phases; k++)
        if (!(ag_has_lanes(k) ? run_lanes(code, &code->phase[k], bases)
                              : run_stages(&code->phase[k], 1, bases, bases[AG_BASE_WORKSPACE])))
            return false;
    return true;
}

int64_t ag_unrolled_workspace(const ag_unrolled *code) {
    return code->shared_bytes + code->capacity * code->thread_bytes;
}
