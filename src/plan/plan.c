/* Building a plan from fused groups, and running it. */
#include "plan/plan.h"

#include "kernels/parallel.h"
#include "plan/flow/flow.h"
#include "plan/lower.h"
#include "plan/rewrite/rewrite.h"
#include "plan/unroll/unroll.h"

static void finalize(ag_ctx *ctx, void *block) {
    ag_plan *plan = block;
    for (int k = 0; k < plan->steps; k++) {
        ag_release(ctx, plan->step[k].prepared);
        ag_release(ctx, plan->step[k].frame.payload);
    }
    for (ag_capture *c = plan->captures; c; c = c->next) ag_release(ctx, c->memory);
    for (ag_capture *c = plan->constants; c; c = c->next) ag_release(ctx, c->memory);
    ag_unload_code(plan->code);
    for (ag_live_input *x = plan->live; x; x = x->next) ag_release(ctx, x->view);
    ag_release(ctx, plan->graph);
    ag_arena_clear(ctx, &plan->arena);
}

static void lower_call(ag_graph *graph, const ag_vertex *v, ag_arena *arena, ag_plan_step *step) {
    ag_ctx *ctx = graph->ctx;
    size_t count = (size_t)v->inputs + (size_t)v->outputs;
    ag_array *array = ag_arena_zeroed(ctx, arena, count * sizeof *array);
    step->address = ag_arena_zeroed(ctx, arena, count * sizeof *step->address);
    for (int k = 0; array && step->address && k < (int)count; k++) {
        const ag_ref *ref = k < v->inputs ? v->in[k] : v->out[k - v->inputs].whole;
        int64_t *stride = ag_arena_words(ctx, arena, ref->stride, ref->type.rank);
        if (!stride) return;
        array[k] = (ag_array){.type = ag_arena_type(ctx, arena, ref->type), .stride = stride};
        if (!ctx->status && ag_is_row_major(&array[k])) ag_row_major_strides(ref->type, stride);
        bool skipped = k >= v->inputs && v->op->skips_unread && !ref->buffer->live;
        step->address[k] = skipped ? ag_fixed_address(NULL) : ag_address_of(ref);
    }
    ag_ints attr = {ag_arena_words(ctx, arena, v->attr.at, v->attr.count), v->attr.count};
    if (ctx->status) return;
    step->frame = (ag_frame){ctx,
                             AG_EMPTY,
                             v->op,
                             array,
                             array + v->inputs,
                             v->inputs,
                             v->outputs,
                             attr,
                             ag_retain(v->call.payload),
                             NULL,
                             NULL};
    step->frame.operands = ag_describe_operands(ctx, arena, v->call.operands);
    step->prepared = ag_prepare_cached(&step->frame);
    if (step->prepared) step->frame.state = step->prepared->state;
}

static void keep_capture(ag_graph *graph, ag_plan *plan, const ag_capture *c, ag_capture **list) {
    ag_capture *kept = ag_arena_take(graph->ctx, &plan->arena, sizeof *kept);
    if (kept) *kept = (ag_capture){*list, ag_retain(c->memory), c->version}, *list = kept;
}

/* Memory that others can still write is watched. The rest is only kept, if a step reads it. */
static void keep_captures(ag_graph *graph, ag_plan *plan) {
    for (const ag_capture *c = graph->captures; c; c = c->next)
        if (!ag_is_unique(c->memory)) keep_capture(graph, plan, c, &plan->captures);
    for (const ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->inputs; k++) {
            void *memory = v->in[k]->buffer->memory;
            if (memory && ag_is_unique(memory))
                keep_capture(graph, plan, &(ag_capture){.memory = memory}, &plan->constants);
        }
}

static const ag_loop *build_loop(const ag_group *group, ag_module *module, ag_bump_allocator kept) {
    ag_program program;
    bool lowered = ag_lower_loop(group, module->assembler.target, module->scratch, &program);
    return lowered ? ag_translate_loop(&program, module, kept) : NULL;
}

static void keep_live_inputs(ag_graph *graph, ag_plan *plan) {
    for (const ag_live_input *x = graph->live; x; x = x->next) {
        ag_live_input *kept = ag_arena_take(graph->ctx, &plan->arena, sizeof *kept);
        if (!kept) return;
        *kept = (ag_live_input){plan->live, ag_retain(x->view), x->position};
        plan->live = kept;
    }
}

static void clear_arena(void *owner) {
    const ag_arena_user *user = owner;
    ag_arena_clear(user->ctx, user->arena);
}

static void build_steps(ag_graph *graph, ag_group *groups, ag_plan *plan) {
    ag_ctx *ctx = graph->ctx;
    plan->scratch_offset = ag_place_buffers(graph, groups, &plan->arena);
    size_t steps = 0;
    for (const ag_group *group = groups; group; group = group->next) steps++;
    plan->step = ag_arena_zeroed(ctx, &plan->arena, steps * sizeof *plan->step);
    int64_t scratch = 0, arrays = 0;
    ag_arena of_one_loop = {0}, of_one_kernel = {0};
    ag_arena_user kept = {ctx, &plan->arena}, code = {ctx, &graph->arena},
                  brief = {ctx, &of_one_loop}, briefest = {ctx, &of_one_kernel};
    ag_module module = {.assembler = {graph->target, ag_arena_allocator(&code),
                                      .scratch = ag_arena_allocator(&briefest)},
                        .scratch = ag_arena_allocator(&brief),
                        .clear_scratch = clear_arena};
    for (const ag_group *group = groups; group && !ctx->status; group = group->next) {
        ag_plan_step *step = &plan->step[plan->steps++];
        if (group->space.count)
            step->loop = build_loop(group, &module, ag_arena_allocator(&kept));
        else
            lower_call(graph, group->vertex[0], &plan->arena, step);
        if (step->loop) scratch = ag_max64(scratch, ag_loop_scratch(step->loop, plan->threads));
        if (step->prepared) scratch = ag_max64(scratch, step->prepared->scratch_bytes);
        arrays = ag_max64(arrays, step->frame.inputs + step->frame.outputs);
        ag_arena_clear(ctx, &of_one_loop);
    }
    if (graph->unrolled && !ctx->status) {
        plan->unrolled = ag_compile_unrolled(graph->unrolled, &module, ag_arena_allocator(&kept));
        if (plan->unrolled)
            scratch =
                ag_max64(scratch, ag_unrolled_workspace(plan->unrolled) - plan->scratch_offset);
        ag_arena_clear(ctx, &of_one_loop);
    }
    if (!ctx->status && !ag_load_module(&module, &plan->code))
        ag_error(ctx, AG_ERROR_MEMORY, "compile", AG_EMPTY,
                 "no memory for the plan's machine code");
    plan->arrays_offset = plan->scratch_offset + ag_round_up(scratch, AG_ALIGNMENT);
    plan->bases_offset = plan->arrays_offset + arrays * (int64_t)sizeof(ag_array);
    int live = graph->live ? graph->live->position + 1 : 0;
    plan->workspace_bytes =
        plan->bases_offset +
        (AG_BASE_INPUTS + plan->inputs + plan->results + live) * (int64_t)sizeof(char *);
}

ag_plan *ag_plan_build(ag_graph *graph, ag_group *groups) {
    ag_ctx *ctx = graph->ctx;
    ag_plan *plan = ctx->status ? NULL : ag_block_zeroed(ctx, sizeof *plan, finalize);
    if (!plan) return NULL;
    plan->inputs = graph->inputs;
    plan->results = graph->results;
    plan->threads = ag_most_threads();
    plan->result = ag_arena_take(ctx, &plan->arena, sizeof *plan->result * (size_t)plan->results);
    for (int k = 0; plan->result && k < plan->results; k++)
        plan->result[k] = graph->result[k]
                              ? ag_arena_type(ctx, &plan->arena, graph->result[k]->type)
                              : (ag_type){.rank = -1};
    plan->weak_result = ag_arena_take(ctx, &plan->arena, (size_t)plan->results);
    for (int k = 0; plan->weak_result && k < plan->results; k++)
        plan->weak_result[k] = graph->weak_result[k];
    if (ctx->keeps_graphs) plan->graph = ag_retain(graph), plan->groups = groups;
    keep_captures(graph, plan);
    keep_live_inputs(graph, plan);
    if (!ctx->status) build_steps(graph, groups, plan);
    if (!ctx->status) return plan;
    ag_release(ctx, plan);
    return NULL;
}

ag_group *ag_plan_groups(ag_graph *graph) {
    if (!ag_simplify(graph)) return NULL;
    graph->unrolled = ag_unroll(graph, graph->target = ag_native_target());
    return ag_unroll_between_flow(graph) && ag_prepare_loops(graph) ? ag_fuse(graph) : NULL;
}

ag_plan *ag_plan_of(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot) {
    size_t height = ctx->height;
    ag_graph *graph = ag_record_guarded(ctx, f, in, slot);
    ag_plan *plan = graph ? ag_plan_build(graph, ag_plan_groups(graph)) : NULL;
    if (plan) plan->digest = graph->digest, plan->path = graph->path;
    ag_unwind(ctx, height, AG_EMPTY);
    return plan;
}

bool ag_plan_is_current(const ag_plan *plan) {
    for (const ag_capture *c = plan->captures; c; c = c->next)
        if (ag_header_of(c->memory)->version != c->version) return false;
    return true;
}

bool ag_calls_impure_op(const ag_plan *plan) {
    for (int k = 0; k < plan->steps; k++)
        if (!plan->step[k].loop && plan->step[k].frame.op->impure) return true;
    return false;
}

static bool run_call(const ag_plan *plan, const ag_plan_step *step, ag_ctx *ctx, char *workspace) {
    char *const *bases = (char **)(workspace + plan->bases_offset);
    ag_array *array = (ag_array *)(workspace + plan->arrays_offset);
    ag_frame frame = step->frame;
    for (int k = 0; k < frame.inputs + frame.outputs; k++) {
        array[k] = frame.in[k];
        array[k].data = ag_resolve(bases, step->address[k]);
    }
    frame.ctx = ctx;
    frame.in = array;
    frame.out = array + frame.inputs;
    frame.scratch = workspace + plan->scratch_offset;
    return frame.op->run(&frame);
}

char **ag_plan_bind(const ag_plan *plan, char *workspace) {
    char **bases = (char **)(workspace + plan->bases_offset);
    bases[AG_BASE_POOL] = NULL;
    bases[AG_BASE_WORKSPACE] = workspace;
    for (const ag_live_input *x = plan->live; x; x = x->next)
        bases[AG_BASE_INPUTS + plan->inputs + plan->results + x->position] = x->view->data;
    return bases + AG_BASE_INPUTS;
}

/* Most loops need no more scratch memory for more threads. */
static int threads_of(const ag_plan *plan, const ag_loop *loop) {
    int offered = ag_loop_threads(loop);
    bool fits = offered <= plan->threads ||
                ag_loop_scratch(loop, offered) == ag_loop_scratch(loop, plan->threads);
    return fits ? offered : plan->threads;
}

static bool run_step(const ag_plan *plan, const ag_plan_step *step, ag_ctx *ctx, char *workspace,
                     char *const *bases) {
    if (!step->loop) return run_call(plan, step, ctx, workspace);
    ag_loop_run(step->loop, bases, workspace + plan->scratch_offset, threads_of(plan, step->loop));
    return true;
}

bool ag_plan_run_step(const ag_plan *plan, int k, ag_ctx *ctx, char *workspace) {
    return run_step(plan, &plan->step[k], ctx, workspace,
                    (char **)(workspace + plan->bases_offset));
}

bool ag_plan_run_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace) {
    char *const *bases = (char **)(workspace + plan->bases_offset);
    if (plan->unrolled && ag_run_unrolled(plan->unrolled, bases)) return true;
    for (const ag_plan_step *step = plan->step; step < plan->step + plan->steps; step++) {
        if (!run_step(plan, step, ctx, workspace, bases)) return false;
    }
    return true;
}

char *ag_take_workspace(const ag_plan *plan, ag_ctx *ctx) {
    char *workspace = ctx->workspace;
    ctx->workspace = NULL;
    if (ag_block_capacity(workspace) >= (size_t)plan->workspace_bytes) return workspace;
    ag_release(ctx, workspace);
    return ag_block_new(ctx, (size_t)plan->workspace_bytes, NULL);
}

void ag_plan_run(const ag_plan *plan, ag_ctx *ctx, ag_tensor *const *in, ag_tensor *const *out) {
    char *workspace = ag_take_workspace(plan, ctx);
    if (!workspace) return;
    char **data = ag_plan_bind(plan, workspace);
    for (int k = 0; k < plan->inputs; k++) data[k] = ag_current(in[k])->data;
    for (int k = 0; k < plan->results; k++) data[plan->inputs + k] = out[k] ? out[k]->data : NULL;
    ag_plan_run_steps(plan, ctx, workspace);
    ag_return_workspace(ctx, workspace);
}
