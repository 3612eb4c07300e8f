/* Implements step.h. */
#include "plan/plan.h"

void ag_build_loop(ag_step_builder *b, const ag_program *program, ag_plan_step *step) {
    step->loop = ag_translate_loop(program, b->module, ag_arena_allocator(&b->kept));
    if (step->loop)
        b->needs.scratch_bytes =
            ag_max64(b->needs.scratch_bytes, ag_loop_scratch(step->loop, b->needs.threads));
    b->module->clear_scratch(b->module->scratch.owner);
}

void ag_build_call(ag_step_builder *b, const ag_vertex *v, const ag_ref *const *views,
                   ag_plan_step *step) {
    ag_ctx *ctx = b->graph->ctx;
    ag_arena *arena = b->kept.arena;
    size_t count = (size_t)v->inputs + (size_t)v->outputs;
    ag_array *array = ag_arena_zeroed(ctx, arena, count * sizeof *array);
    step->address = ag_arena_zeroed(ctx, arena, count * sizeof *step->address);
    for (int k = 0; array && step->address && k < (int)count; k++) {
        const ag_ref *ref = views ? views[k] : ag_operand_of(v, k);
        int64_t *stride = ag_arena_words(ctx, arena, ref->stride, ref->type.rank);
        if (!stride) return;
        array[k] = (ag_array){.type = ag_arena_type(ctx, arena, ref->type), .stride = stride};
        if (!ctx->status && ag_is_row_major(&array[k])) ag_row_major_strides(ref->type, stride);
        bool skipped = k >= v->inputs && v->op->skips_unread && !ref->buffer->live;
        step->address[k] = skipped ? ag_fixed_address(NULL) : ag_address_of(ref);
    }
    ag_ints attr = {ag_arena_words(ctx, arena, v->attr.at, v->attr.count), v->attr.count};
    if (ctx->status) return;
    step->frame = (ag_frame){.ctx = ctx,
                             .operands = ag_describe_operands(ctx, arena, v->call.operands),
                             .op = v->op,
                             .in = array,
                             .out = array + v->inputs,
                             .inputs = v->inputs,
                             .outputs = v->outputs,
                             .attr = attr,
                             .payload = ag_retain(v->call.payload)};
    step->prepared =
        (v->group->pipeline ? ag_prepare_for_one_thread : ag_prepare_cached)(&step->frame);
    if (!step->prepared) return;
    step->frame.state = step->prepared->state;
    b->needs.scratch_bytes = ag_max64(b->needs.scratch_bytes, step->prepared->scratch_bytes);
    b->needs.arrays = ag_max64(b->needs.arrays, (int64_t)count);
}

void ag_release_step(ag_ctx *ctx, const ag_plan_step *step) {
    ag_release(ctx, step->prepared);
    ag_release(ctx, step->frame.payload);
}

static bool run_call(const ag_plan_step *step, ag_ctx *ctx, const ag_step_memory *memory) {
    ag_array *array = memory->arrays;
    ag_frame frame = step->frame;
    for (int k = 0; k < frame.inputs + frame.outputs; k++) {
        array[k] = frame.in[k];
        array[k].data = ag_resolve(memory->bases, step->address[k]);
    }
    if (memory->later)
        return ag_matmul_run(frame.state, array[0].data, array[1].data, array[2].data,
                             memory->scratch, memory->later);
    frame.ctx = ctx;
    frame.in = array;
    frame.out = array + frame.inputs;
    frame.scratch = memory->scratch;
    return frame.op->run(&frame);
}

/* Most loops need no more scratch memory for more threads. */
static int threads_of(const ag_loop *loop, int served) {
    int offered = ag_loop_threads(loop);
    bool fits =
        offered <= served || ag_loop_scratch(loop, offered) == ag_loop_scratch(loop, served);
    return fits ? offered : served;
}

bool ag_run_step(const ag_plan_step *step, ag_ctx *ctx, const ag_step_memory *memory) {
    if (!step->loop) return !step->frame.op || run_call(step, ctx, memory);
    ag_loop_run(step->loop, memory->bases, memory->scratch,
                threads_of(step->loop, memory->threads));
    return true;
}
