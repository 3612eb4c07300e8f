/* Makes the steps of a pipeline. Each is the step for all rows with a shorter first axis, and with
 * addresses that move from slab to slab. */
#include "ops/indexing.h"
#include "ops/matrices.h"
#include "plan/lower.h"
#include "plan/pipeline/code.h"

#include <stdatomic.h>

/* Copies of the totals should let about so many threads work at once, */
#define THREADS_WORTH_COPIES 16
/* as long as each element of a copy stands for this much work. */
#define WORK_FOR_A_COPY 64
/* Less is enough for a second copy, with which two threads no longer pass its lines to and fro. */
#define WORK_FOR_TWO_COPIES 24

static bool same_base(const ag_slab_base *a, const ag_slab_base *b) {
    return a->kind == b->kind && ag_same_place(a->start, b->start) && a->bytes == b->bytes;
}

static int base_number(ag_pipeline_builder *b, ag_slab_base base) {
    ag_pipeline_code *code = b->code;
    int k = 0;
    while (k < code->base.count && !same_base(&code->base.at[k], &base)) k++;
    if (k == code->base.count)
        (void)AG_APPEND(ag_arena_allocator(&b->steps.kept), code->base, base);
    return AG_BASE_INPUTS + k;
}

/* The address in a slab of memory whose rows, all together, lie over so many bytes. */
static ag_address in_slab(ag_pipeline_builder *b, ag_address at, int64_t all_bytes) {
    if (at.base == AG_BASE_SLAB) return (ag_address){AG_BASE_WORKSPACE, at.offset};
    int64_t bytes = all_bytes / b->pipeline->rows * b->pipeline->slab_rows;
    return (ag_address){base_number(b, (ag_slab_base){AG_ROWS_OF_SLAB, {at.base, 0}, bytes}),
                        at.offset};
}

static ag_address part_of_total(ag_pipeline_builder *b, int step, ag_address target) {
    const ag_total *total = b->code->total.at;
    while (total->step != step || !ag_same_place(total->target, target)) total++;
    return (ag_address){base_number(b, total->parts), 0};
}

ag_address ag_start_of_touch(ag_pipeline_builder *b, int step, const ag_touch *touch) {
    ag_address at = ag_storage_of(touch->buffer)->address;
    int64_t size = ag_dtype_size(touch->buffer->type.dtype);
    if (touch->role == AG_TOTALS) return part_of_total(b, step, at);
    at.offset += touch->lowest * size;
    return in_slab(b, at, touch->extent * touch->stride * size);
}

/* `bytes` is the extent of the walk's axis times the size of an element. */
static void move_walk(ag_pipeline_builder *b, const ag_program *p, ag_walk *walk, int axis,
                      int64_t bytes) {
    walk->at = in_slab(b, ag_linked(p, walk), walk->stride[axis] * bytes);
}

/* A copy of a shape with one slab on this axis. */
static int64_t *shortened(ag_pipeline_builder *b, const int64_t *shape, int rank, int axis) {
    int64_t *copy = ag_allocate_copy(b->steps.module->scratch, shape, sizeof *shape * (size_t)rank);
    if (copy) copy[axis] = shape[axis] / b->pipeline->rows * b->rows;
    return copy;
}

static const ag_pieces *pieces_in_slab(ag_pipeline_builder *b, const ag_program *p,
                                       const ag_pieces *all, ag_dtype dtype) {
    ag_bump_allocator memory = b->steps.module->scratch;
    ag_pieces *pieces = ag_allocate_copy(memory, all, sizeof *all);
    ag_piece *piece = ag_allocate_copy(memory, all->piece, sizeof *piece * (size_t)all->count);
    if (!pieces || !piece) return NULL;
    int axis = ag_first_long_axis((ag_type){dtype, all->rank, all->shape});
    pieces->piece = piece, pieces->shape = shortened(b, all->shape, all->rank, axis);
    for (int k = 0; k < all->count; k++) {
        piece[k].end = shortened(b, piece[k].end, all->rank, axis);
        move_walk(b, p, &piece[k].memory, axis, all->shape[axis] * ag_dtype_size(dtype));
    }
    return pieces;
}

static void build_loop(ag_pipeline_builder *b, const ag_group *group, int number,
                       ag_plan_step *step) {
    const ag_module *module = b->steps.module;
    ag_program p;
    if (!ag_lower_loop(group, module->assembler.target, module->scratch, &p)) return;
    int64_t extent = p.shape[0], all_rows = b->pipeline->rows;
    p.shape = shortened(b, p.shape, p.rank, 0);
    for (const ag_instruction *in = p.code.at; in < p.code.at + p.code.count; in++) {
        if (ag_info_of(in)->has != AG_HAS_ACCESS) continue;
        ag_access *access = &p.access.at[in->access];
        if (in->opcode == AG_OP_LOAD_PIECES)
            access->pieces = pieces_in_slab(b, &p, access->pieces, in->dtype);
        else if (in->opcode == AG_OP_FOLD && !access->memory.stride[0])
            access->memory.at = part_of_total(b, number, access->memory.at);
        else
            move_walk(b, &p, &access->memory, 0, extent * ag_dtype_size(in->dtype));
        if (in->opcode == AG_OP_LOAD_ROWS)
            move_walk(b, &p, &access->lookup.positions, 0, extent * ag_dtype_size(AG_I64));
        if (in->opcode == AG_OP_CLEAR) access->cleared = access->cleared / all_rows * b->rows;
    }
    if (!b->steps.graph->ctx->status) ag_build_loop(&b->steps, &p, step);
}

static void build_call(ag_pipeline_builder *b, const ag_group *group, int number,
                       ag_plan_step *step) {
    const ag_split *split = group->split;
    ag_graph *graph = b->steps.graph;
    const ag_ref **views = ag_graph_take(graph, sizeof *views * (size_t)split->touches);
    for (int k = 0; views && k < split->touches; k++) {
        const ag_touch *touch = &split->touch[k];
        views[k] = touch->axis < 0 ? touch->view
                                   : ag_graph_narrow(graph, touch->view, touch->axis, 0,
                                                     split->extent / b->pipeline->rows * b->rows);
    }
    ag_vertex v = *group->vertex[0];
    ag_ints adding = AG_INTS(AG_PRODUCT_ADDS);
    bool sums = split->touch[split->touches - 1].role == AG_TOTALS;
    if (sums && v.op->family == AG_PRODUCT) v.attr = adding;
    if (sums && v.op->family == AG_SCATTER) v.op = &ag_scatter_to_sums_op;
    if (!graph->ctx->status) ag_build_call(&b->steps, &v, views, step);
    for (int k = 0; !graph->ctx->status && k < split->touches; k++) {
        const ag_touch *touch = &split->touch[k];
        int64_t bytes = touch->extent * touch->stride * ag_dtype_size(touch->buffer->type.dtype);
        step->address[k] = touch->role == AG_TOTALS ? part_of_total(b, number, step->address[k])
                                                    : in_slab(b, step->address[k], bytes);
    }
}

static void build_slab(ag_pipeline_builder *b, int64_t rows, ag_plan_step *step) {
    const ag_group *group = b->pipeline->first;
    b->rows = rows;
    for (int k = 0; k < b->code->steps && !b->steps.graph->ctx->status; k++, group = group->next)
        if (group->space.count)
            build_loop(b, group, k, &step[k]);
        else
            build_call(b, group, k, &step[k]);
}

static ag_total total_of(ag_pipeline_builder *b, const ag_vertex *v, int step) {
    ag_dtype dtype = v->out->type.dtype;
    ag_total total = {.step = step,
                      .target = ag_storage_of(v->out)->address,
                      .dtype = dtype,
                      .part_dtype = dtype,
                      .count = v->out->count,
                      .how = v->kind == AG_REDUCE ? v->op->rule : AG_SUM,
                      .adds = v->after};
    bool copied = v->op->family == AG_PRODUCT || v->op->family == AG_SCATTER;
    total.parts.kind = copied ? AG_PART_OF_COPY : AG_PART_OF_SLAB;
    if (v->op->family != AG_SCATTER) return total;
    const ag_ref *base = v->in[0];
    ag_ctx *ctx = b->steps.graph->ctx;
    total.part_dtype = AG_F64, total.adds = true, total.base = ag_address_of(base);
    total.start =
        (ag_array){.type = ag_arena_type(ctx, b->steps.kept.arena, base->type),
                   ag_arena_words(ctx, b->steps.kept.arena, base->stride, base->type.rank)};
    return total;
}

/* Also chooses the number of copies. Threads that share one must take turns at its step. */
static void list_totals(ag_pipeline_builder *b) {
    ag_pipeline_code *code = b->code;
    const ag_group *group = b->pipeline->first;
    int64_t longest_turn = 0, copied = 0;
    for (int k = 0; k < code->steps; k++, group = group->next) {
        const ag_split *split = group->split;
        code->work += split->work;
        for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++) {
            if (touch->role != AG_TOTALS) continue;
            ag_total total = total_of(b, touch->vertex, k);
            if (!AG_APPEND(ag_arena_allocator(&b->steps.kept), code->total, total)) return;
            if (total.parts.kind == AG_PART_OF_COPY)
                copied += total.count, longest_turn = ag_max64(longest_turn, split->work);
        }
    }
    if (!copied) return;
    int64_t wanted = ag_max64(2, longest_turn / ag_ceil_div(code->work, THREADS_WORTH_COPIES));
    int64_t most = ag_min64(ag_min64(wanted, code->slabs), code->work / copied / WORK_FOR_A_COPY);
    for (code->copies = code->work / copied < WORK_FOR_TWO_COPIES ? 1 : 2;
         2 * code->copies <= most;)
        code->copies *= 2;
}

/* Takes the next aligned place from `*end` on. */
static int64_t take(int64_t *end, int64_t bytes) {
    *end += ag_round_up(bytes, AG_ALIGNMENT);
    return *end - ag_round_up(bytes, AG_ALIGNMENT);
}

static void place_totals(ag_pipeline_code *code, int64_t *end) {
    for (int k = 0; k < code->total.count; k++) {
        ag_total *total = &code->total.at[k];
        ag_slab_base *parts = &total->parts;
        parts->bytes = ag_round_up(total->count * ag_dtype_size(total->part_dtype), AG_ALIGNMENT);
        parts->start.offset = take(end, parts->bytes * ag_parts_of(code, total));
    }
    code->progress_offset = take(end, code->slabs * (int64_t)sizeof(atomic_int));
}

void ag_build_pipeline(ag_step_builder *plan, const ag_pipeline *pipeline, ag_plan_step *step) {
    ag_ctx *ctx = plan->graph->ctx;
    int steps = pipeline->last->number - pipeline->first->number + 1;
    int64_t left_over = pipeline->rows % pipeline->slab_rows, end = 0;
    ag_pipeline_code *code = ag_arena_take(ctx, plan->kept.arena, sizeof *code);
    ag_plan_step *own =
        ag_arena_zeroed(ctx, plan->kept.arena, sizeof *own * (size_t)steps * (left_over ? 2 : 1));
    if (!code || !own) return;
    *code = (ag_pipeline_code){own, left_over ? own + steps : own, .steps = steps,
                               .slabs = ag_ceil_div(pipeline->rows, pipeline->slab_rows)};
    step->pipeline = code;
    ag_pipeline_builder b = {
        {plan->graph, plan->kept, plan->module, {.threads = 1}}, pipeline, .code = code};
    list_totals(&b);
    if (ctx->status) return;
    place_totals(code, &end);
    build_slab(&b, pipeline->slab_rows, code->step);
    if (left_over) build_slab(&b, left_over, code->last_step);
    if (!ctx->status) ag_plan_fetches(&b);

    int64_t *bytes = &code->thread_bytes;
    take(bytes, pipeline->buffer_bytes);
    code->scratch_offset = take(bytes, b.steps.needs.scratch_bytes);
    code->arrays_offset = take(bytes, b.steps.needs.arrays * (int64_t)sizeof(ag_array));
    code->bases_offset = take(bytes, (AG_BASE_INPUTS + code->base.count) * (int64_t)sizeof(char *));
    code->threads = (int)ag_min64(plan->needs.threads, code->slabs);
    code->threads_offset = take(&end, code->threads * code->thread_bytes);
    plan->needs.scratch_bytes = ag_max64(plan->needs.scratch_bytes, end);
}

void ag_release_pipeline(ag_ctx *ctx, const ag_pipeline_code *code) {
    for (const ag_plan_step *step = code->step; step < code->last_step + code->steps; step++)
        ag_release_step(ctx, step);
}
