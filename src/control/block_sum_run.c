/* Evaluates the op of block_sum.h: plans its function for each kind of block, and runs those plans.
 *
 * The blocks on one diagonal of the matrix share no row and no column. So threads take them at
 * once, a diagonal at a time, and the sums do not depend on the number of threads. */
#include "control/block_sum.h"
#include "core/key.h"
#include "kernels/capacity.h"
#include "kernels/linalg/gemm.h"
#include "ops/matrices.h"
#include "plan/flow/flow.h"

#include <string.h>

/* Blocks differ by whether they are cut short in their rows and in their columns, and by whether
 * only a triangle of them counts. */
enum { SHORT_ROWS = 1, SHORT_COLUMNS = 2, TRIANGLE = 4, KINDS = 8 };

/* The payload of the op that runs. Pairs of numbers are indexed by ag_side. */
typedef struct {
    int64_t length[2];
    bool lower;
    ag_plan *plan[KINDS]; /* NULL for a kind that does not occur */
} block_plans;

/* Gives the kind of the block that starts at this row and column, and sets its size. */
static int kind_of(const block_plans *plans, const int64_t *start, int64_t *lines) {
    for (int s = 0; s < 2; s++) lines[s] = ag_min64(AG_BLOCK_SIDE, plans->length[s] - start[s]);
    return (lines[AG_BY_ROW] < AG_BLOCK_SIDE ? SHORT_ROWS : 0) |
           (lines[AG_BY_COLUMN] < AG_BLOCK_SIDE ? SHORT_COLUMNS : 0) |
           (plans->lower && start[AG_BY_ROW] == start[AG_BY_COLUMN] ? TRIANGLE : 0);
}

/* The state of a call. A thread's scratch is a block of each tensor, then a plan's workspace. */
typedef struct {
    int capacity;
    int64_t members, work, workspace_offset, thread_bytes;
} layout;

static int64_t width_of(ag_type type) { return type.shape[type.rank - 1]; }

static int64_t block_bytes(ag_type type) {
    return AG_BLOCK_SIDE * width_of(type) * ag_dtype_size(type.dtype);
}

static int64_t prepare(const ag_frame *frame, void *state) {
    const block_plans *plans = frame->payload;
    layout *l = state;
    l->members = ag_product(frame->in->shape, frame->in->rank - 2);
    for (int k = 0; k < frame->inputs; k++) l->workspace_offset += block_bytes(frame->in[k].type);
    for (int k = 0; k < frame->outputs; k++) l->workspace_offset += block_bytes(frame->out[k].type);
    int64_t workspace = 0;
    for (int kind = 0; kind < KINDS; kind++)
        if (plans->plan[kind]) workspace = ag_max64(workspace, plans->plan[kind]->workspace_bytes);
    l->thread_bytes = l->workspace_offset + ag_round_up(workspace, AG_ALIGNMENT);
    l->work =
        l->members * ag_max64(plans->length[0], plans->length[1]) * AG_BLOCK_SIDE * AG_HEAVY_COST;
    l->capacity = ag_thread_capacity(l->work);
    return l->capacity * l->thread_bytes;
}

/* The blocks of one diagonal, in every member of the batch. */
typedef struct {
    const ag_frame *frame;
    int64_t first[2], blocks; /* `first` is the number of the first block, by ag_side */
    atomic_bool *failed;
} diagonal;

static bool add_block(const ag_frame *frame, int64_t member, const int64_t *start, char *scratch,
                      ag_ctx *ctx) {
    const block_plans *plans = frame->payload;
    const int64_t *side = ag_sides_in(frame->attr, frame->inputs, frame->outputs);
    ag_dtype dtype = frame->in->dtype;
    int64_t size = ag_dtype_size(dtype), lines[2];
    const ag_plan *plan = plans->plan[kind_of(plans, start, lines)];
    char *workspace = scratch + ((const layout *)frame->state)->workspace_offset;
    char **data = ag_plan_bind(plan, workspace), **result = data + frame->inputs;
    for (int k = 0; k < frame->inputs; scratch += block_bytes(frame->in[k++].type), side++) {
        const ag_array *x = &frame->in[k];
        ag_matrix block = ag_matrix_from(ag_first_matrix(x), start[*side], 0, size);
        block.data += ag_item_offset(x, x->rank - 2, member) * size;
        if (block.column_stride != 1 || block.row_stride != width_of(x->type))
            block = ag_matrix_copy(dtype, block, lines[*side], width_of(x->type), scratch);
        data[k] = (char *)block.data;
    }
    for (int k = 0; k < frame->outputs; scratch += block_bytes(frame->out[k++].type))
        result[k] = scratch;
    if (!ag_plan_run_steps(plan, ctx, workspace)) return false;
    for (int k = 0; k < frame->outputs; k++, side++) {
        int64_t width = width_of(frame->out[k].type);
        int64_t line = member * plans->length[*side] + start[*side];
        ag_add_parts(dtype, 1, lines[*side] * width, result[k],
                     frame->out[k].data + line * width * size);
    }
    return true;
}

static void add_blocks(const void *job, int64_t begin, int64_t end, int thread) {
    const diagonal *d = job;
    const layout *l = d->frame->state;
    /* Threads cannot share a context. This one only takes the error of a product. */
    ag_ctx own = {0};
    for (int64_t item = begin; item < end; item++) {
        int64_t start[2];
        for (int s = 0; s < 2; s++) start[s] = (d->first[s] + item % d->blocks) * AG_BLOCK_SIDE;
        if (!add_block(d->frame, item / d->blocks, start,
                       (char *)d->frame->scratch + thread * l->thread_bytes, &own))
            *d->failed = true;
    }
}

static bool run(const ag_frame *frame) {
    const block_plans *plans = frame->payload;
    const layout *l = frame->state;
    for (int k = 0; k < frame->outputs; k++)
        memset(frame->out[k].data, 0, (size_t)ag_bytes_of(frame->out[k].type));
    int64_t down = ag_ceil_div(plans->length[AG_BY_ROW], AG_BLOCK_SIDE);
    int64_t across = ag_ceil_div(plans->length[AG_BY_COLUMN], AG_BLOCK_SIDE);
    int threads = ag_threads_within(l->capacity, l->work);
    atomic_bool failed = false;
    for (int64_t below = plans->lower ? 0 : 1 - across; below < down && !failed; below++) {
        diagonal d = {frame, {ag_max64(below, 0), ag_max64(-below, 0)}, .failed = &failed};
        d.blocks = ag_min64(down - d.first[AG_BY_ROW], across - d.first[AG_BY_COLUMN]);
        ag_parallel_for(l->members * d.blocks, threads, add_blocks, &d);
    }
    return !failed || ag_library_lacks_memory(frame);
}

static ag_child_plan child(const ag_frame *frame, int k) {
    const block_plans *plans = frame->payload;
    for (int kind = 0; kind < KINDS; kind++)
        if (plans->plan[kind] && k-- == 0)
            return (ag_child_plan){kind & TRIANGLE ? "triangle" : "block", plans->plan[kind]};
    return (ag_child_plan){0};
}

static void release_plans(ag_ctx *ctx, void *block) {
    for (int kind = 0; kind < KINDS; kind++) ag_release(ctx, ((block_plans *)block)->plan[kind]);
}

/* Unless a block of its kind has been planned before. */
static void plan_block(const ag_step *step, block_plans *plans, const int64_t *start) {
    const int64_t *side = ag_sides_in(step->attr, step->in.count, step->outputs);
    int64_t lines[2];
    int kind = kind_of(plans, start, lines);
    if (plans->plan[kind] || step->ctx->status) return;
    ag_fn *f = ag_block_function(step, kind & TRIANGLE);
    ag_tensor **x = ag_extended_list(step->ctx, step->in, 0);
    for (int k = 0; x && k < step->in.count; k++) {
        int64_t shape[] = {lines[side[k]], width_of(x[k]->type)};
        x[k] = ag_stand_in(step->ctx, (ag_type){x[k]->dtype, 2, shape}, NULL, false);
    }
    if (!step->ctx->status)
        plans->plan[kind] = ag_plan_of(step->ctx, f, (ag_list){x, step->in.count}, NULL);
}

/* The context owns the result. */
static block_plans *plans_for(const ag_step *step) {
    ag_ctx *ctx = step->ctx;
    const int64_t *side = ag_sides_in(step->attr, step->in.count, step->outputs);
    int64_t length[2] = {0};
    ag_key key;
    key.count = 0;
    ag_key_add_all(
        &key, AG_INTS((intptr_t)step->op, step->type->dtype, ag_present_isa(), ctx->keeps_graphs));
    ag_key_add_all(&key, step->attr);
    for (int k = 0; k < step->in.count; k++) {
        const ag_tensor *x = step->in.at[k];
        length[side[k]] = x->shape[x->rank - 2];
        ag_key_add(&key, width_of(x->type));
    }
    ag_key_add_all(&key, (ag_ints){length, 2});
    block_plans *plans = ag_cache_find(ctx, &key);
    if (plans) return ag_own(ctx, plans);
    if (!(plans = ag_own(ctx, ag_block_zeroed(ctx, sizeof *plans, release_plans)))) return NULL;
    memcpy(plans->length, length, sizeof length);
    plans->lower = step->attr.at[0];
    for (int64_t i = 0; i < length[AG_BY_ROW]; i += AG_BLOCK_SIDE)
        for (int64_t j = 0; j < length[AG_BY_COLUMN] && (j <= i || !plans->lower);
             j += AG_BLOCK_SIDE)
            plan_block(step, plans, (int64_t[]){i, j});
    if (!ctx->status) ag_cache_store(ctx, &key, plans);
    return plans;
}

void ag_expand_block_sum(const ag_step *step, ag_tensor **out) {
    static const ag_op op = {.name = "block_sum",
                             .run = run,
                             .prepare = prepare,
                             .state_bytes = sizeof(layout),
                             .child = child};
    size_t height = step->ctx->height;
    bool runs = true;
    for (int k = 0; k < step->in.count; k++) runs = runs && ag_needs_no_rules(step->in.at[k]);
    if (runs) {
        ag_step planned = *step;
        planned.op = &op, planned.payload = plans_for(step);
        ag_dispatch(&planned, out);
    } else {
        /* A level that looks inside, as for a sparsity pattern, sees the matrix as one block. */
        ag_fn *f = ag_block_function(step, step->attr.at[0]);
        if (f) ag_invoke(f, step->ctx, step->in, out);
    }
    ag_unwind_to_results(step->ctx, height, out, step->outputs);
}
