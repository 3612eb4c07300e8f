/* Implements matmul.h: merges a batch into one product where it can, and cuts products into tiles
 * for the threads. */
#include "kernels/linalg/matmul.h"

#include "kernels/capacity.h"
#include "kernels/linalg/lanes.h"
#include "kernels/vendor/blas_buffers.h"

#include <string.h>

/* With more elements in its three matrices, moving a product to lanes costs more than its call. */
#define MOST_ELEMENTS_IN_LANES 64

/* While the innermost batch axis shares b, it is only more rows of a. */
static void merge_batch(ag_matmul_plan *plan) {
    ag_gemm *p = &plan->product;
    for (ag_matrix_batch *batch = &plan->batch; batch->rank > 0; batch->rank--) {
        int64_t size = batch->axis[batch->rank - 1].size;
        const int64_t *stride = batch->axis[batch->rank - 1].stride;
        if (p->n == 1 && stride[plan->exchanged] == 0 && stride[!plan->exchanged] != 0)
            *p = ag_gemm_as_row(p), plan->exchanged = !plan->exchanged;
        int64_t a_stride = stride[plan->exchanged], b_stride = stride[!plan->exchanged];
        if (b_stride != 0 || (p->m > 1 && a_stride != p->m * p->a.row_stride)) break;
        if (p->m == 1) p->a.row_stride = a_stride;
        p->m *= size, batch->count /= size;
    }
    if (p->n == 1 && p->m > 1) *p = ag_gemm_as_row(p), plan->exchanged = !plan->exchanged;
}

/* A small result with a long inner axis is a sum of parts, so that threads share no operand. The
 * cut depends on the shapes alone, and so the sum does not depend on the number of threads. */
static void cut_inner_axis(ag_matmul_plan *plan) {
    const ag_gemm *p = &plan->product;
    int64_t parts = 1, side = ag_max64(p->m, p->n);
    if (ag_is_real_float(plan->dtype) && !p->packed && side <= 1024 && p->m * p->n <= 16384)
        while (parts * plan->batch.count < 32 && p->k / parts >= ag_max64(1024, 4 * side) &&
               plan->work / parts >= AG_PARALLEL_WORK)
            parts *= 2;
    plan->part = parts == 1 ? p->k : ag_round_up(ag_ceil_div(p->k, parts), 16);
    plan->parts = parts == 1 ? 1 : ag_ceil_div(p->k, plan->part);
}

/* A library rounds differently in tiles of other sizes, so its tiles depend on the shapes alone.
 * It packs its operands again for each, so a large product keeps them large. */
static int fixed_shares(const ag_matmul_plan *plan) {
    const ag_gemm *p = &plan->product;
    int64_t least = ag_min64(p->m, p->n) >= 1024 ? 1 << 20 : 1 << 15;
    double area = (double)p->m * (double)p->n * (double)(plan->batch.count * plan->parts);
    int shares = 1;
    while (shares < 64 && plan->work / shares >= AG_PARALLEL_WORK &&
           (shares == 1 || area >= (double)(least * shares)))
        shares *= 2;
    return shares;
}

void ag_matmul_prepare(ag_matmul_plan *plan, const ag_array *a, const ag_array *b, bool add,
                       bool packed) {
    int64_t m = a->shape[a->rank - 2], k = a->shape[a->rank - 1], n = b->shape[b->rank - 1];
    plan->product = (ag_gemm){m, n, k, ag_first_matrix(a), ag_first_matrix(b), NULL, n, .add = add};
    if (packed)
        plan->product.packed = true, plan->product.b.row_stride = 0,
        plan->product.b.column_stride = k;
    plan->dtype = a->dtype;
    ag_matrix_batch_init(&plan->batch, a, b);
    if (m == 0 || n == 0 || k == 0 || plan->batch.count == 0) return;
    merge_batch(plan);

    const ag_gemm *p = &plan->product;
    /* A thin product is bound by its loads, and a tiny one by its call. */
    double each = ((double)p->m + 2) * ((double)p->n + 2) * (double)k + 256;
    plan->work = ag_work_of_flops(each * (double)plan->batch.count, plan->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    int64_t elements = (p->m + p->n) * k + p->m * p->n;
    if (elements <= MOST_ELEMENTS_IN_LANES && ag_is_real_float(plan->dtype) &&
        plan->batch.rank == 1 && plan->batch.count >= ag_group_size(plan->dtype)) {
        plan->kernel = ag_products_of(plan->dtype)->in_lanes;
        plan->thread_bytes = ag_group_bytes(elements);
        plan->scratch_bytes = plan->capacity * plan->thread_bytes;
        return;
    }
    cut_inner_axis(plan);
    plan->kernel = ag_gemm_choose(plan->dtype, p);
    plan->whole = plan->work < AG_PARALLEL_WORK && plan->batch.count == 1 &&
                  !ag_gemm_calls_blas(plan->kernel);
    if (plan->kernel != ag_products_of(plan->dtype)->gemm) plan->shares = fixed_shares(plan);
    plan->thread_bytes = ag_gemm_scratch(plan->dtype, p);
    plan->scratch_bytes = plan->capacity * plan->thread_bytes;
    if (plan->parts > 1)
        plan->scratch_bytes +=
            plan->batch.count * plan->parts * p->m * p->n * ag_dtype_size(a->dtype);
}

/* The items of a job are the products of the batch, times their parts, times the tiles of c. */
typedef struct {
    const ag_matmul_plan *plan;
    ag_gemm product; /* c holds a matrix for each part */
    int64_t extent[3], tiles, across;
    char *scratch;
} job;

/* The kernels order their sums in another way for up to `few` rows or columns. No tile is that
 * small, so each element of c is the same in any split. */
static int64_t tile_side(int64_t side, int64_t tiles, int64_t unit, int64_t few) {
    int64_t length = ag_round_up(ag_max64(ag_ceil_div(side, tiles), few + 1), unit);
    while (length < side && (side - 1) % length < few) length += unit;
    return length;
}

static void choose_tiles(job *work, int threads) {
    const ag_gemm *p = &work->product;
    int64_t products = work->plan->batch.count * work->plan->parts, down = 1, across = 1;
    /* Few products that the threads cannot share evenly are cut further. */
    int64_t wanted = 1;
    if (products < 8 * (int64_t)threads)
        while (products * wanted % threads != 0) wanted++;
    /* Tiles side by side read a twice, and tiles above each other pack b twice. */
    for (int64_t factor = 2; wanted > 1; factor++)
        for (; wanted % factor == 0; wanted /= factor)
            *(p->m / down >= p->n / across ? &down : &across) *= factor;
    work->extent[0] = tile_side(p->m, down, 2, AG_GEMM_FEW_ROWS);
    work->extent[1] =
        tile_side(p->n, across, p->packed ? ag_packed_columns(work->plan->dtype, 1) : 16,
                  p->m == 1 ? AG_GEMV_FEW_COLUMNS : 0);
    work->extent[2] = work->plan->part;
    work->across = ag_ceil_div(p->n, work->extent[1]);
    work->tiles = ag_ceil_div(p->m, work->extent[0]) * work->across;
}

static void run_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_matmul_plan *plan = work->plan;
    const ag_gemm *whole = &work->product;
    int64_t size = ag_dtype_size(plan->dtype), offset[2];
    bool cut = work->tiles > 1 || plan->parts > 1;
    for (int64_t item = begin; item < end; item++) {
        int64_t result = item, member = item;
        ag_gemm p = *whole;
        if (cut) {
            int64_t tile = item % work->tiles;
            result = item / work->tiles, member = result / plan->parts;
            int64_t start[] = {tile / work->across * work->extent[0],
                               tile % work->across * work->extent[1],
                               result % plan->parts * plan->part};
            p = ag_gemm_block(whole, size, start, work->extent);
            p.add = whole->add && plan->parts == 1;
        }
        ag_matrix_batch_offsets(&plan->batch, member, offset);
        p.a.data += offset[plan->exchanged] * size;
        p.b.data += offset[!plan->exchanged] * size;
        p.c += result * whole->m * whole->n * size;
        plan->kernel(&p, work->scratch + thread * plan->thread_bytes);
    }
}

/* An item is a group of products in lanes. */
static void run_groups(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_matmul_plan *plan = work->plan;
    const ag_gemm *p = &work->product;
    const int64_t *apart = plan->batch.axis[0].stride, area = p->m * p->n;
    ag_matrices a = {plan->dtype, p->m, p->k, p->a, plan->batch};
    ag_matrices b = {plan->dtype, p->k, p->n, p->b, plan->batch};
    ag_matrices c = {plan->dtype, p->m, p->n, {p->c, p->n, 1}, plan->batch};
    a.batch.axis[0].stride[0] = apart[plan->exchanged];
    b.batch.axis[0].stride[0] = apart[!plan->exchanged];
    c.batch.axis[0].stride[0] = area;
    char *x = work->scratch + thread * plan->thread_bytes, *y = x + ag_group_bytes(p->m * p->k);
    ag_gemm group = *p;
    group.a.data = x, group.b.data = y, group.c = y + ag_group_bytes(p->k * p->n);
    int64_t lanes = ag_group_size(plan->dtype), size = ag_dtype_size(plan->dtype);
    for (int64_t first = begin * lanes; first < end * lanes; first += lanes) {
        int64_t count = ag_load_group(&a, first, x);
        ag_load_group(&b, first, y);
        if (p->add) ag_load_group(&c, first, group.c);
        plan->kernel(&group, NULL);
        ag_store_group(plan->dtype, group.c, area, count, p->c + first * area * size);
    }
}

static bool run_split(const ag_matmul_plan *plan, const ag_gemm *p, char *scratch) {
    int64_t length = p->m * p->n, bytes = length * ag_dtype_size(plan->dtype);
    if (!plan->kernel) {
        if (!p->add && plan->batch.count * bytes > 0) memset(p->c, 0, plan->batch.count * bytes);
        return true;
    }
    job work = {.plan = plan, .product = *p, .scratch = scratch};
    if (plan->parts > 1) work.product.c = scratch + plan->capacity * plan->thread_bytes;
    int threads = ag_threads_within(plan->capacity, plan->work);
    if (plan->kernel == ag_products_of(plan->dtype)->in_lanes) {
        ag_parallel_for(ag_ceil_div(plan->batch.count, ag_group_size(plan->dtype)), threads,
                        run_groups, &work);
        return true;
    }
    choose_tiles(&work, plan->shares ? plan->shares : threads);
    if (!ag_parallel_blas(ag_gemm_calls_blas(plan->kernel),
                          plan->batch.count * plan->parts * work.tiles, threads, run_items, &work))
        return false;
    for (int64_t i = 0; plan->parts > 1 && i < plan->batch.count; i++) {
        const char *parts = work.product.c + i * plan->parts * bytes;
        int64_t copied = !p->add;
        memcpy(p->c + i * bytes, parts, copied * bytes);
        ag_add_parts(plan->dtype, plan->parts - copied, length, parts + copied * bytes,
                     p->c + i * bytes);
    }
    return true;
}

bool ag_matmul_run(const ag_matmul_plan *plan, const char *a, const char *b, char *out,
                   char *scratch, ag_later_memory **later) {
    ag_gemm p = plan->product;
    p.later = later;
    p.a.data = plan->exchanged ? b : a;
    p.b.data = plan->exchanged ? a : b;
    p.c = out;
    if (!plan->whole) return run_split(plan, &p, scratch);
    plan->kernel(&p, scratch);
    return true;
}
