/* Reads a band matrix off a few products, and has LAPACK factorise it. Columns that lie a whole
 * band apart share no row, so one product with the sum of their unit vectors shows them all
 * (Curtis, Powell and Reid, 1974): a tridiagonal matrix of any size takes three. */
#include "control/band.h"

#include "core/error.h"
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/serial.h"

#include <lapacke.h>

#define MOST_ENTRIES ((int64_t)1 << 25)

struct ag_band {
    int n, width;
    double *row_size; /* the largest entry of each row, by which the row is divided */
    double *vector, *product;
    lapack_int *pivots;
    lapack_int zero_pivot; /* its position from 1, or 0 if there is none */
    double entries[];      /* by columns, in LAPACK's band storage */
};

/* Exchanging rows fills as many more diagonals above the band as there are below. */
static int64_t stored_diagonals(int width) { return 3L * width + 1; }

bool ag_band_fits(int n, int width) { return stored_diagonals(width) <= MOST_ENTRIES / n; }

static double *entry(ag_band *band, int row, int column) {
    return &band->entries[column * stored_diagonals(band->width) + 2L * band->width + row - column];
}

/* The rows of column k that lie in the band. */
static int first_row(const ag_band *band, int k) { return (int)ag_max64(k - band->width, 0); }
static int end_row(const ag_band *band, int k) {
    return (int)ag_min64(k + band->width + 1, band->n);
}

static bool read_entries(ag_band *band, const ag_vector_map *matrix) {
    int n = band->n, period = (int)ag_min64(2 * band->width + 1, n);
    for (int first = 0; first < period; first++) {
        for (int j = first; j < n; j += period) band->vector[j] = 1;
        if (!ag_map_vector(matrix, band->vector, band->product)) return false;
        for (int j = first; j < n; j += period) {
            band->vector[j] = 0;
            for (int i = first_row(band, j); i < end_row(band, j); i++)
                ag_keep_largest(&band->row_size[i], *entry(band, i, j) = band->product[i]);
        }
    }
    return true;
}

/* An entry outside the band has been taken for one inside, which a probe shows. */
static bool is_whole_matrix(ag_band *band, const ag_vector_map *matrix) {
    uint64_t state = 1;
    for (int j = 0; j < band->n; j++) band->vector[j] = ag_probe_entry(&state);
    if (!ag_map_vector(matrix, band->vector, band->product)) return false;
    for (int j = 0; j < band->n; j++)
        for (int i = first_row(band, j); i < end_row(band, j); i++)
            band->product[i] -= *entry(band, i, j) * band->vector[j];
    for (int i = 0; i < band->n; i++)
        if (!isless(fabs(band->product[i]), sqrt(matrix->epsilon) * band->row_size[i]))
            return false;
    return true;
}

/* Factorises the band if `x` is NULL, and else solves for `x` in place. */
typedef struct {
    ag_band *band;
    double *x;
} lapack_call;

static void call_lapack(const void *job, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    const lapack_call *call = job;
    ag_band *b = call->band;
    lapack_int diagonals = (lapack_int)stored_diagonals(b->width);
    int threads = ag_begin_serial();
    if (call->x)
        LAPACKE_dgbtrs_work(LAPACK_COL_MAJOR, 'N', b->n, b->width, b->width, 1, b->entries,
                            diagonals, b->pivots, call->x, b->n);
    else
        b->zero_pivot = LAPACKE_dgbtrf_work(LAPACK_COL_MAJOR, b->n, b->n, b->width, b->width,
                                            b->entries, diagonals, b->pivots);
    ag_end_serial(threads);
}

static bool run_lapack(ag_ctx *ctx, lapack_call call) {
    return ag_parallel_blas(true, 1, 1, call_lapack, &call) ||
           ag_error(ctx, AG_ERROR_MEMORY, "root", AG_EMPTY, "OpenBLAS has no memory for a buffer");
}

ag_band *ag_band_factor(ag_ctx *ctx, const ag_vector_map *matrix, int width) {
    int n = matrix->n;
    size_t entries = (size_t)(stored_diagonals(width) * n);
    size_t bytes = (entries + 3 * (size_t)n) * sizeof(double) + (size_t)n * sizeof(lapack_int);
    ag_band *band = ag_block_zeroed(ctx, sizeof *band + bytes, NULL);
    if (!band) return NULL;
    band->n = n, band->width = width;
    band->row_size = band->entries + entries;
    band->vector = band->row_size + n;
    band->product = band->vector + n;
    band->pivots = (lapack_int *)(band->product + n);
    if (read_entries(band, matrix) && is_whole_matrix(band, matrix)) {
        /* Otherwise the units of the equations would choose the pivots. */
        for (int j = 0; j < n; j++)
            for (int i = first_row(band, j); i < end_row(band, j); i++)
                *entry(band, i, j) /= band->row_size[i];
        if (run_lapack(ctx, (lapack_call){band, NULL}) && !band->zero_pivot) return band;
    }
    ag_release(ctx, band);
    return NULL;
}

bool ag_band_solve(ag_ctx *ctx, ag_band *band, const double *b, double *x) {
    for (int i = 0; i < band->n; i++) x[i] = b[i] / band->row_size[i];
    return run_lapack(ctx, (lapack_call){band, x});
}
