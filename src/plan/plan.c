/* Building a plan from fused groups, and running it. */
#include "plan/plan.h"

#include "kernels/parallel.h"
#include "plan/flow/states.h"
#include "plan/invariants.h"
#include "plan/lower.h"
#include "plan/packing.h"
#include "plan/pipeline/pipeline.h"
#include "plan/rewrite/rewrite.h"
#include "plan/unroll/unroll.h"

#include <omp.h>

static void finalize(ag_ctx *ctx, void *block) {
    ag_plan *plan = block;
    for (int k = 0; k < plan->steps; k++) {
        ag_release_step(ctx, &plan->step[k]);
        if (plan->step[k].pipeline) ag_release_pipeline(ctx, plan->step[k].pipeline);
    }
    for (ag_capture *c = plan->captures; c; c = c->next) ag_release(ctx, c->memory);
    for (ag_capture *c = plan->constants; c; c = c->next) ag_release(ctx, c->memory);
    ag_unload_code(plan->code);
    for (ag_live_input *x = plan->live; x; x = x->next) ag_release(ctx, x->view);
    ag_release(ctx, plan->graph);
    ag_arena_clear(ctx, &plan->arena);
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

static void build_step(ag_step_builder *b, const ag_group *group, ag_plan_step *step) {
    ag_program program;
    if (group->pipeline) {
        if (group == group->pipeline->first) ag_build_pipeline(b, group->pipeline, step);
    } else if (!group->space.count) {
        ag_build_call(b, group->vertex[0], NULL, step);
    } else if (ag_lower_loop(group, b->graph->target, b->module->scratch, &program)) {
        ag_build_loop(b, &program, step);
    }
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
    if (graph->routes) ag_overwrite_states(graph, groups);
    size_t steps = 0;
    for (const ag_group *group = groups; group; group = group->next)
        steps++, plan->prologue += group->in_prologue;
    plan->step = ag_arena_zeroed(ctx, &plan->arena, steps * sizeof *plan->step);
    ag_arena of_one_loop = {0}, of_one_kernel = {0};
    ag_arena_user kept = {ctx, &plan->arena}, code = {ctx, &graph->arena},
                  brief = {ctx, &of_one_loop}, briefest = {ctx, &of_one_kernel};
    ag_module module = {.assembler = {graph->target, ag_arena_allocator(&code),
                                      .scratch = ag_arena_allocator(&briefest)},
                        .scratch = ag_arena_allocator(&brief),
                        .clear_scratch = clear_arena};
    ag_step_builder b = {graph, kept, &module, {.threads = plan->threads}};
    for (const ag_group *group = groups; group && !ctx->status; group = group->next)
        build_step(&b, group, &plan->step[plan->steps++]);
    ag_arena_clear(ctx, &of_one_loop);
    int64_t scratch = b.needs.scratch_bytes;
    const ag_program *program[] = {graph->unrolled, graph->signless};
    const ag_unrolled **compiled[] = {&plan->unrolled, &plan->signless};
    for (int k = 0; k < 2 && program[k] && !ctx->status; k++) {
        *compiled[k] = ag_compile_unrolled(program[k], &module, ag_arena_allocator(&kept));
        if (*compiled[k])
            scratch = ag_max64(scratch, ag_unrolled_workspace(*compiled[k]) - plan->scratch_offset);
        ag_arena_clear(ctx, &of_one_loop);
    }
    if (!ctx->status && !ag_load_module(&module, &plan->code))
        ag_error(ctx, AG_ERROR_MEMORY, "compile", AG_EMPTY,
                 "no memory for the plan's machine code");
    plan->arrays_offset = plan->scratch_offset + ag_round_up(scratch, AG_ALIGNMENT);
    plan->bases_offset = plan->arrays_offset + b.needs.arrays * (int64_t)sizeof(ag_array);
    int live = graph->live ? graph->live->position + 1 : 0;
    plan->workspace_bytes =
        plan->bases_offset +
        (AG_BASE_INPUTS + plan->inputs + plan->results + live + 1) * (int64_t)sizeof(char *);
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
    graph->signless = ag_unroll_without_signs(graph, graph->unrolled);
    if (!ag_unroll_between_flow(graph) || !ag_prepare_loops(graph)) return NULL;
    ag_group *groups = ag_share_packed_operands(graph, ag_find_pipelines(graph, ag_fuse(graph)));
    assert(graph->ctx->status || ag_groups_are_in_order(graph));
    return groups;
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
        if (plan->step[k].frame.op && plan->step[k].frame.op->impure) return true;
    return false;
}

static bool *prologue_has_run(const ag_plan *plan, char *workspace) {
    return (bool *)(workspace + plan->workspace_bytes - 1);
}

char **ag_plan_bind(const ag_plan *plan, char *workspace) {
    char **bases = (char **)(workspace + plan->bases_offset);
    bases[AG_BASE_POOL] = NULL;
    bases[AG_BASE_WORKSPACE] = workspace;
    if (plan->prologue) *prologue_has_run(plan, workspace) = false;
    for (const ag_live_input *x = plan->live; x; x = x->next)
        bases[AG_BASE_INPUTS + plan->inputs + plan->results + x->position] = x->view->data;
    return bases + AG_BASE_INPUTS;
}

static ag_step_memory memory_in(const ag_plan *plan, char *workspace) {
    return (ag_step_memory){
        (char **)(workspace + plan->bases_offset), workspace + plan->scratch_offset,
        (ag_array *)(workspace + plan->arrays_offset), .threads = plan->threads};
}

bool ag_plan_time_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace, double *seconds) {
    ag_step_memory memory = memory_in(plan, workspace);
    for (const ag_plan_step *step = plan->step; step < plan->step + plan->steps;
         step++, seconds++) {
        double start = omp_get_wtime();
        if (!(step->pipeline ? ag_run_pipeline(step->pipeline, ctx, &memory, seconds)
                             : ag_run_step(step, ctx, &memory)))
            return false;
        if (!step->pipeline) *seconds += omp_get_wtime() - start;
    }
    return true;
}

bool ag_plan_run_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace) {
    char **bases = (char **)(workspace + plan->bases_offset);
    if (plan->signless && ag_run_unrolled(plan->signless, bases)) return true;
    if (plan->unrolled && ag_run_unrolled(plan->unrolled, bases)) return true;
    ag_step_memory memory = memory_in(plan, workspace);
    const ag_plan_step *step = plan->step;
    if (plan->prologue) {
        if (*prologue_has_run(plan, workspace)) step += plan->prologue;
        *prologue_has_run(plan, workspace) = true;
    }
    for (; step < plan->step + plan->steps; step++)
        if (!(step->pipeline ? ag_run_pipeline(step->pipeline, ctx, &memory, NULL)
                             : ag_run_step(step, ctx, &memory)))
            return false;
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
