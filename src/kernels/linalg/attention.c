/* Implements attention.h: shares the blocks of the value, or the heads of the pullback, among
 * threads. */
#include "kernels/linalg/attention.h"

#include "kernels/capacity.h"

#include <string.h>

int64_t ag_attention_prepare(ag_attention_plan *plan, const ag_array *in, bool pulls, bool causal) {
    int rows = in->rank - 2;
    const int64_t *q = in[AG_QUERIES].shape + rows, *v = in[AG_VALUES].shape + rows;
    plan->sizes = (ag_attention_head){q[0], v[0], q[1], v[1], .causal = causal};
    plan->pulls = pulls;
    double scores = (double)ag_product(in->shape, rows + 1) * (double)v[0];
    plan->work = ag_work_of_flops(scores * (double)(q[1] + v[1] + 32), in->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    int64_t longest = ag_max64(AG_KEYS_AT_ONCE, ag_max64(q[1], v[1]));
    ag_gemm largest = {longest, longest, longest, .c_stride = longest};
    plan->thread_bytes = 2 * (q[1] + v[1] + AG_KEYS_AT_ONCE + 1) * AG_QUERY_BYTES +
                         ag_gemm_scratch(in->dtype, &largest);
    return plan->capacity * plan->thread_bytes;
}

typedef struct {
    const ag_attention_plan *plan;
    ag_matrices in[AG_PULL_INPUTS];
    const ag_array *out;
    int64_t block_queries, blocks;
    char *scratch;
} job;

static ag_attention_head head_of(const job *work, int64_t member) {
    ag_attention_head h = work->plan->sizes;
    bool pulls = work->plan->pulls;
    ag_matrix *in[] = {&h.q, &h.k, &h.v, &h.value, &h.normalisers, &h.cotangent};
    for (int k = 0; k < (pulls ? AG_PULL_INPUTS : 3); k++)
        *in[k] = ag_matrix_at(&work->in[k], member);
    for (int k = 0; k < 2 + pulls; k++) {
        const ag_array *y = &work->out[k];
        int64_t bytes = ag_bytes_of(ag_inner_type(y->type, y->rank - 2));
        h.result[k] = y->data + member * bytes;
        if (pulls && k != AG_QUERIES) memset(h.result[k], 0, bytes);
    }
    return h;
}

static void run_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_attention_table *table = ag_attention_kernels();
    bool single = work->out->dtype == AG_F32;
    char *scratch = work->scratch + thread * work->plan->thread_bytes;
    for (int64_t item = begin; item < end; item++) {
        ag_attention_head h = head_of(work, work->plan->pulls ? item : item / work->blocks);
        if (!work->plan->pulls)
            (single ? table->f32.attend
                    : table->f64.attend)(&h, item % work->blocks * work->block_queries, scratch);
        for (int64_t block = 0; work->plan->pulls && block < work->blocks; block++)
            (single ? table->f32.pull : table->f64.pull)(&h, block * work->block_queries, scratch);
    }
}

void ag_attention_run(const ag_attention_plan *plan, const ag_array *in, const ag_array *out,
                      char *scratch) {
    job work = {plan, .out = out, .scratch = scratch};
    for (int k = 0; k < (plan->pulls ? AG_PULL_INPUTS : 3); k++)
        ag_matrices_init(&work.in[k], &in[k], in);
    work.block_queries = AG_QUERY_BYTES / ag_dtype_size(in->dtype);
    work.blocks = ag_ceil_div(plan->sizes.queries, work.block_queries);
    ag_parallel_balanced(work.in->batch.count * (plan->pulls ? 1 : work.blocks),
                         ag_threads_within(plan->capacity, plan->work), run_items, &work);
}
