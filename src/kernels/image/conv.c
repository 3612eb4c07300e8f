/* Convolution as matrix products with columns: the windows of a band, laid out by im2col while they
 * fit in the cache. Unlike oneDNN's kernels, this reads and writes NCHW as it is. */
#include "kernels/image/conv.h"

#include "kernels/capacity.h"
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/onednn.h"

#include <string.h>

/* The columns of a band stay in L2. */
#define COLUMNS_BYTES (160 << 10)

/* The product for one band of `planes` channels, between the kernel (transposed if it is the
 * target), the columns and the result. */
static ag_gemm band_product(const ag_conv_plan *plan, const ag_band *band, char *kernel,
                            char *columns, char *result) {
    const ag_conv *c = &plan->conv;
    const ag_window *w = &c->window;
    int64_t depth = band->planes * ag_taps(w), windows = band->rows * w->out[1];
    int64_t plane = w->out[0] * w->out[1];
    ag_matrix k = {kernel, c->inputs * ag_taps(w), 1}, x = {columns, plan->stride, 1};
    ag_matrix y = {result, plane, 1};
    if (c->target == AG_CONV_RESULT)
        return (ag_gemm){c->outputs, windows, depth, k, x, result, plane, .add = false};
    if (c->target == AG_CONV_IMAGE)
        return (ag_gemm){depth, windows, c->outputs,   ag_matrix_transposed(k),
                         y,     columns, plan->stride, .add = false};
    return (ag_gemm){depth,  c->outputs, windows,     x, ag_matrix_transposed(y),
                     kernel, c->outputs, .add = false};
}

static int64_t kernel_elements(const ag_conv *c) {
    return c->groups * c->outputs * c->inputs * ag_taps(&c->window);
}

static int64_t prepare_columns(ag_conv_plan *plan) {
    const ag_conv *c = &plan->conv;
    const ag_window *w = &c->window;
    int64_t size = ag_dtype_size(c->dtype), taps = ag_taps(w), line = AG_ALIGNMENT / size;
    plan->chunk = ag_even_part(c->inputs, ag_max64(1, AG_GEMM_DEPTH / taps), 1);
    plan->chunks = ag_ceil_div(c->inputs, plan->chunk);
    /* With few outputs the product is light, and the columns had better stay in L1. */
    int64_t bytes = c->outputs < 16 ? COLUMNS_BYTES / 8 : COLUMNS_BYTES;
    int64_t windows = ag_min64(1024, ag_max64(64, bytes / size / (plan->chunk * taps)));
    if (!ag_staging_init(&plan->staging, c->dtype, *w, windows)) return -1;
    plan->pointwise = taps == 1;
    for (int axis = 0; axis < 2; axis++)
        plan->pointwise &= w->stride[axis] == 1 && w->padding[axis] == 0;
    /* An odd number of cache lines, so that the rows fall into different sets. */
    plan->stride = plan->pointwise
                       ? w->in[0] * w->in[1]
                       : ((ag_ceil_div(plan->staging.rows * w->out[1], line) + 1) | 1) * line;
    plan->columns_at =
        ag_offsets_bytes(w) + ag_round_up(plan->chunk * plan->staging.plane, line) * size;
    plan->gemm_at =
        plan->columns_at + (plan->pointwise ? 0 : plan->chunk * taps * plan->stride * size);
    ag_band largest = {.planes = plan->chunk, .rows = plan->staging.rows};
    ag_gemm product = band_product(plan, &largest, NULL, NULL, NULL);
    plan->gemm = ag_gemm_choose(c->dtype, &product);
    plan->thread_bytes = plan->gemm_at + ag_gemm_scratch(c->dtype, &product);
    if (c->target == AG_CONV_KERNEL) {
        int64_t most = ag_min64(c->images * plan->staging.bands, plan->work / AG_PARALLEL_WORK * 2);
        plan->parts = 1;
        while (2 * plan->parts <= most && plan->parts * c->groups * plan->chunks < 16)
            plan->parts *= 2;
    }
    return plan->capacity * plan->thread_bytes + plan->parts * kernel_elements(c) * size;
}

/* oneDNN needs no columns, but each array is reordered for it. That pays with one channel to a
 * group, where columns serve no other output, and with many, where the reorders weigh little. Our
 * threads share its work only by whole images. */
static bool onednn_wins(const ag_conv *c) {
    int64_t pixels = c->groups * c->inputs * c->window.in[0] * c->window.in[1];
    if (pixels < 2048) return false; /* its calls take microseconds */
    if (ag_present_isa() == AG_ISA_PORTABLE) return true;
    if (c->inputs == 1 && c->outputs == 1) return c->groups >= 8;
    return c->target != AG_CONV_KERNEL && ag_min64(c->inputs, c->outputs) >= 64 &&
           ag_taps(&c->window) > 1 && c->images >= 4;
}

int64_t ag_conv_prepare(ag_conv_plan *plan, const ag_conv *c, ag_conv_method method) {
    plan->conv = *c;
    /* im2col costs about as much as eight more outputs. */
    double columns = (double)(c->images * c->groups * c->inputs) * (double)ag_taps(&c->window) *
                     (double)(c->window.out[0] * c->window.out[1]);
    plan->work = ag_work_of_flops(columns * (double)(c->outputs + 8), c->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    if (c->dtype == AG_F32 &&
        (method == AG_CONV_FASTEST ? onednn_wins(c) : method == AG_CONV_BY_ONEDNN))
        plan->onednn = ag_onednn_conv_new(c);
    return plan->onednn ? ag_onednn_conv_scratch(plan->onednn, plan->capacity)
                        : prepare_columns(plan);
}

void ag_conv_discard(ag_conv_plan *plan) { ag_onednn_conv_free(plan->onednn); }

typedef struct {
    const ag_conv_plan *plan;
    char *image, *kernel, *result, *scratch;
} job;

/* What one thread works with. */
typedef struct {
    job work;
    const ag_real_windows *windows;
    ag_band band;
    char *scratch;
} worker;

static worker worker_for(const job *work, int thread) {
    const ag_conv_plan *plan = work->plan;
    char *scratch = work->scratch + thread * plan->thread_bytes;
    return (worker){*work, ag_windows_of(plan->conv.dtype), ag_band_in(&plan->staging, scratch),
                    scratch};
}

/* Handles one band of one chunk of channels. `slab` counts the groups of all images, and `matrix`
 * those of the kernel, or of all its parts. Unless `add`, this is the first term of the target. */
static void convolve_band(worker *self, int64_t slab, int64_t matrix, int64_t chunk, int64_t number,
                          bool add) {
    const ag_conv_plan *plan = self->work.plan;
    const ag_conv *c = &plan->conv;
    const ag_window *w = &c->window;
    ag_band *band = &self->band;
    int64_t size = ag_dtype_size(c->dtype), channel = chunk * plan->chunk;
    band->planes = ag_min64(plan->chunk, c->inputs - channel);
    ag_select_band(band, number);
    int64_t plane = w->in[0] * w->in[1] * size, above = band->first * w->out[1] * size;
    int64_t weights =
        matrix * c->outputs * c->inputs + channel * (c->target == AG_CONV_KERNEL ? c->outputs : 1);
    char *image = self->work.image + (slab * c->inputs + channel) * plane;
    char *result = self->work.result + slab * c->outputs * w->out[0] * w->out[1] * size + above;
    char *columns = plan->pointwise ? image + above : self->scratch + plan->columns_at;
    ag_gemm product =
        band_product(plan, band, self->work.kernel + weights * ag_taps(w) * size, columns, result);
    product.add = add && c->target != AG_CONV_IMAGE;
    if (!plan->pointwise) self->windows->fill(band, 0);
    if (!plan->pointwise && c->target != AG_CONV_IMAGE) {
        self->windows->stage(band, image);
        self->windows->im2col(band, columns, plan->stride);
    }
    plan->gemm(&product, self->scratch + plan->gemm_at);
    if (!plan->pointwise && c->target == AG_CONV_IMAGE) {
        if (!add) memset(image, 0, band->planes * plane);
        self->windows->col2im(band, columns, plan->stride);
        self->windows->add_staged(band, image);
    }
}

/* An item is a band of a slab. */
static void compute_result(const void *work, int64_t begin, int64_t end, int thread) {
    worker self = worker_for(work, thread);
    const ag_conv_plan *plan = self.work.plan;
    for (int64_t item = begin; item < end; item++) {
        int64_t slab = item / plan->staging.bands, band = item % plan->staging.bands;
        for (int64_t chunk = 0; chunk < plan->chunks; chunk++)
            convolve_band(&self, slab, slab % plan->conv.groups, chunk, band, chunk > 0);
    }
}

/* An item is a chunk of a slab, since bands overlap in the image. */
static void compute_image(const void *work, int64_t begin, int64_t end, int thread) {
    worker self = worker_for(work, thread);
    const ag_conv_plan *plan = self.work.plan;
    for (int64_t item = begin; item < end; item++) {
        int64_t slab = item / plan->chunks, chunk = item % plan->chunks;
        for (int64_t band = 0; band < plan->staging.bands; band++)
            convolve_band(&self, slab, slab % plan->conv.groups, chunk, band, band > 0);
    }
}

/* An item is a chunk of a group of a part; a part sums over a range of the images' bands. */
static void compute_kernel_parts(const void *work, int64_t begin, int64_t end, int thread) {
    worker self = worker_for(work, thread);
    const ag_conv_plan *plan = self.work.plan;
    int64_t groups = plan->conv.groups, bands = plan->staging.bands,
            terms = plan->conv.images * bands;
    for (int64_t item = begin; item < end; item++) {
        int64_t matrix = item / plan->chunks, part = matrix / groups;
        int64_t first = part * terms / plan->parts;
        for (int64_t term = first; term < (part + 1) * terms / plan->parts; term++)
            convolve_band(&self, term / bands * groups + matrix % groups, matrix,
                          item % plan->chunks, term % bands, term > first);
    }
}

static void sum_kernel_parts(const ag_conv_plan *plan, char *parts, char *kernel) {
    const ag_conv *c = &plan->conv;
    int64_t size = ag_dtype_size(c->dtype), length = kernel_elements(c);
    int64_t depth = c->inputs * ag_taps(&c->window);
    ag_add_parts(c->dtype, plan->parts - 1, length, parts + length * size, parts);
    for (int64_t at = 0; at < length * size; at += c->outputs * depth * size)
        ag_matrix_copy(c->dtype, (ag_matrix){parts + at, 1, c->outputs}, c->outputs, depth,
                       kernel + at);
}

bool ag_conv_run(const ag_conv_plan *plan, char *const array[3], char *scratch) {
    const ag_conv *c = &plan->conv;
    int threads = ag_threads_within(plan->capacity, plan->work);
    if (plan->onednn) return ag_onednn_conv_run(plan->onednn, array, threads, scratch);
    job work = {plan, array[AG_CONV_IMAGE], array[AG_CONV_KERNEL], array[AG_CONV_RESULT], scratch};
    int64_t slabs = c->images * c->groups;
    bool blas = ag_gemm_calls_blas(plan->gemm);
    if (c->target == AG_CONV_RESULT)
        return ag_parallel_blas(blas, slabs * plan->staging.bands, threads, compute_result, &work);
    if (c->target == AG_CONV_IMAGE)
        return ag_parallel_blas(blas, slabs * plan->chunks, threads, compute_image, &work);
    work.kernel = scratch + plan->capacity * plan->thread_bytes;
    int64_t items = plan->parts * c->groups * plan->chunks;
    if (!ag_parallel_blas(blas, items, threads, compute_kernel_parts, &work)) return false;
    sum_kernel_parts(plan, work.kernel, array[AG_CONV_KERNEL]);
    return true;
}
