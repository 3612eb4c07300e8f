/* Runs one elementwise op on strided arrays: straight through its kernel if the operands fall into
 * simple runs, and otherwise as a loop of the interpreter. */
#include "backend/interpret/map.h"

#include "backend/interpret/loop.h"
#include "kernels/move.h"
#include "kernels/parallel.h"

#include <stdlib.h>
#include <string.h>

/* A run this long pays for a kernel call of its own. */
#define LONG_RUN 256
/* A mover may pass over short rows once for each column, so it gets this many elements at most. */
#define ELEMENTS_IN_MOVE 8192

void ag_memory_order(const ag_array *x, int *order) {
    for (int d = 0; d < x->rank; d++) {
        order[d] = d;
        if (!ag_broadcast_stride(x, x->rank, d)) continue;
        for (int place = d, e = d - 1; e >= 0; e--) {
            int64_t other = llabs(ag_broadcast_stride(x, x->rank, order[e]));
            if (!other) continue;
            if (other >= llabs(x->stride[d])) break;
            order[place] = order[e];
            order[place = e] = d;
        }
    }
}

/* Without a kernel, the one input is written as it is. */
static void run(ag_kernel *kernel, int64_t cost, const ag_array *const *array, int inputs,
                int count) {
    const ag_array *result = array[count - 1];
    int rank = result->rank, order[AG_RANK_CAPACITY], length = 0;
    int64_t shape[AG_RANK_CAPACITY], stride[AG_MOST_ARGUMENTS][AG_RANK_CAPACITY];
    ag_memory_order(result, order);
    for (int d = 0; d < rank; d++) shape[d] = result->shape[order[d]];

    char *bases[AG_MOST_ARGUMENTS];
    ag_tile_instruction code[AG_MOST_ARGUMENTS + 1];
    ag_tile_instruction compute = {.action = AG_COMPUTE, .dtype = result->dtype, .kernel = kernel};
    compute.inputs = inputs;
    compute.outputs = count - inputs;
    int value[AG_MOST_ARGUMENTS];
    for (int k = 0; k < count; k++) value[k] = array[k] ? k : AG_NO_VALUE;
    compute.value = value;
    for (int k = 0; k < count; k++) {
        bool reads = k < inputs;
        if (k == inputs && kernel) code[length++] = compute;
        if (!array[k]) continue;
        bases[k] = array[k]->data;
        for (int d = 0; d < rank; d++) stride[k][d] = ag_broadcast_stride(array[k], rank, order[d]);
        code[length++] = (ag_tile_instruction){.action = reads ? AG_READ : AG_WRITE,
                                               .dtype = array[k]->dtype,
                                               .inputs = !reads,
                                               .outputs = reads,
                                               .value = &value[kernel ? k : 0],
                                               .access.memory = {{k, 0}, .stride = stride[k]}};
    }
    _Alignas(AG_ALIGNMENT) char memory[AG_SHORT_LOOP_BYTES];
    const ag_loop *loop = ag_loop_schedule(
        &(ag_tile_program){rank, 0, shape, code, length, count, cost, NULL}, memory);
    ag_loop_run(loop, bases, NULL, ag_loop_threads(loop));
}

/* Rows along which each array is contiguous or, if it is an input, constant. */
typedef struct {
    ag_kernel *kernel;
    bool copies; /* the kernel does nothing else */
    int count;
    unsigned splat;
    int64_t length;
    char *data[AG_MOST_ARGUMENTS];
    int64_t row[AG_MOST_ARGUMENTS], run_stride[AG_MOST_ARGUMENTS]; /* in bytes */
} runs;

bool ag_walks_as_one(const ag_array *x, ag_type type, int first, int end, int64_t *run_stride) {
    int64_t length = 1;
    *run_stride = 1;
    for (int d = end - 1; d >= first; length *= type.shape[d--]) {
        if (type.shape[d] == 1) continue;
        int64_t stride = ag_broadcast_stride(x, type.rank, d);
        if (length == 1) *run_stride = stride;
        if (stride != *run_stride * length) return false;
    }
    return true;
}

/* Tries rows that are made of the axes from `first` on. */
static bool find_runs(runs *r, const ag_array *const *array, int inputs, int first) {
    ag_type type = array[r->count - 1]->type;
    r->splat = 0;
    for (int k = 0; k < r->count; k++) {
        int64_t row = 0, run_stride = 0;
        if (array[k] && !(ag_walks_as_one(array[k], type, first, type.rank, &run_stride) &&
                          (run_stride == 1 || (run_stride == 0 && k < inputs)) &&
                          ag_walks_as_one(array[k], type, 0, first, &row)))
            return false;
        int64_t size = array[k] ? ag_dtype_size(array[k]->dtype) : 0;
        r->data[k] = array[k] ? array[k]->data : NULL;
        r->row[k] = row * size, r->run_stride[k] = run_stride * size;
        if (array[k] && !run_stride) r->splat |= 1U << k;
    }
    return true;
}

/* memcpy is faster than a loop, but on AMD many times slower if the target lies just after the
 * source within a page. */
static void copy_run(const runs *r, int64_t n, char *const *argument) {
    uintptr_t ahead = ((uintptr_t)argument[1] - (uintptr_t)argument[0]) % 4096;
    if (n < LONG_RUN || argument[0] == argument[1] || (ahead > 0 && ahead < 64))
        r->kernel(n, argument, 0);
    else // NOLINTNEXTLINE(*NonNullParamChecker): a copy has both arguments
        memcpy(argument[1], argument[0], (size_t)(n * r->run_stride[1]));
}

static void run_elements(const void *job, int64_t begin, int64_t end, int thread) {
    const runs *r = job;
    (void)thread;
    for (int64_t row = begin ? begin / r->length : 0; begin < end; row++) {
        int64_t at = begin - row * r->length, n = ag_min64(r->length - at, end - begin);
        char *argument[AG_MOST_ARGUMENTS] = {0};
        for (int k = 0; k < r->count; k++)
            if (r->data[k]) argument[k] = r->data[k] + row * r->row[k] + at * r->run_stride[k];
        if (r->copies && !r->splat)
            copy_run(r, n, argument);
        else
            r->kernel(n, argument, r->splat);
        begin += n;
    }
}

/* Arrays that are one run, or rows of long runs, need no tiles. */
static bool run_directly(ag_kernel *kernel, int64_t cost, const ag_array *const *array, int inputs,
                         int count) {
    ag_type type = array[count - 1]->type;
    int64_t n = ag_elements(type);
    if (n == 0) return true;
    runs r;
    r.kernel = kernel, r.count = count, r.length = n;
    r.copies = kernel == ag_cast_kernel(type.dtype, type.dtype) && array[0]->dtype == type.dtype;
    for (int first = 0; !find_runs(&r, array, inputs, first); first++)
        if (first + 1 >= type.rank || (r.length /= type.shape[first]) < LONG_RUN) return false;
    ag_parallel_for(n, ag_threads_for(n * cost), run_elements, &r);
    return true;
}

void ag_map_arrays(ag_kernel *kernel, bool heavy, const ag_array *const *array, int inputs,
                   int count) {
    int64_t cost = heavy ? AG_HEAVY_COST : 1;
    if (!run_directly(kernel, cost, array, inputs, count)) run(kernel, cost, array, inputs, count);
}

typedef struct {
    ag_dtype dtype;
    int64_t length;
    ag_plane from, to;
} short_rows;

static void move_rows(const void *job, int64_t begin, int64_t end, int thread) {
    const short_rows *r = job;
    const int64_t size = ag_dtype_size(r->dtype), most = ELEMENTS_IN_MOVE / r->length;
    (void)thread;
    for (int64_t row = begin; row < end; row += most) {
        ag_plane from = r->from, to = r->to;
        from.data += row * from.row * size, to.data += row * to.row * size;
        ag_movers()->of[r->dtype](ag_min64(most, end - row), r->length, &from, &to);
    }
}

static bool find_plane(const ag_array *x, ag_type type, int first, ag_plane *plane) {
    plane->data = x->data;
    return ag_walks_as_one(x, type, first, type.rank, &plane->stride) &&
           ag_walks_as_one(x, type, 0, first, &plane->row);
}

/* The tile loop would move short rows twice: into a tile, and out of it. */
static bool copy_short_rows(const ag_array *from, const ag_array *to) {
    for (int first = 1; first < to->rank && from->data != to->data; first++) {
        short_rows r = {to->dtype, .length = ag_elements(ag_inner_type(to->type, first))};
        if (r.length < 2 || r.length >= LONG_RUN || !find_plane(from, to->type, first, &r.from) ||
            !find_plane(to, to->type, first, &r.to) || r.to.stride != 1 || llabs(r.from.stride) > 1)
            continue;
        int64_t rows = ag_product(to->shape, first);
        ag_parallel_for(rows, ag_threads_for(rows * r.length), move_rows, &r);
        return true;
    }
    return false;
}

void ag_copy_array(const ag_array *from, const ag_array *to) {
    const ag_array *both[] = {from, to};
    ag_kernel *cast = ag_cast_kernel(from->dtype, to->dtype);
    bool copies = from->dtype == to->dtype;
    if (run_directly(cast, 1, both, 1, 2) || (copies && copy_short_rows(from, to))) return;
    run(copies ? NULL : cast, 1, both, 1, 2);
}

static void clear_elements(const void *job, int64_t begin, int64_t end, int thread) {
    const ag_array *to = job;
    int64_t size = ag_dtype_size(to->dtype);
    (void)thread;
    memset(to->data + begin * size, 0, (size_t)((end - begin) * size));
}

void ag_clear_array(const ag_array *to) {
    double zero[2] = {0};
    int64_t n = ag_elements(to->type);
    if (n && ag_is_row_major(to))
        ag_parallel_for(n, ag_threads_for(n), clear_elements, to);
    else
        ag_copy_array(&(ag_array){.type = {to->dtype, 0, to->shape}, to->stride, (char *)zero}, to);
}
