/* Implements fences.h. */
#include "fences.h"

#include "backend/native/recurrence.h"
#include "core/spans.h"
#include "plan/plan.h"
#include "support/fenced.h"
#include "support/fuzz.h"

#include <string.h>

fence_counts fenced_so_far;
int64_t planted_overhang;
static fence_side side;

typedef struct stretch {
    struct stretch *next;
    fenced memory;
    char *data;
    int64_t offset; /* of an inner buffer, where it was in its workspace; otherwise -1 */
} stretch;
static stretch *stretches; /* the latest first */

static void fill_with_nan(void *memory, int64_t bytes) { memset(memory, 0xFF, (size_t)bytes); }

static char *new_stretch(int64_t bytes, bool at_end, int64_t offset) {
    stretch *s = malloc(sizeof *s);
    REQUIRE(s, "no memory");
    fenced memory = map_fenced(1, bytes);
    fill_with_nan(memory.first, memory.bytes);
    *s = (stretch){stretches, memory, against_guard(memory, 0, bytes, at_end), offset};
    return (stretches = s)->data;
}

void unmap_all_fences(void) {
    for (stretch *s; (s = stretches); free(s)) {
        stretches = s->next;
        unmap_fenced(s->memory);
    }
}

ag_tensor *fenced_copy(ag_tensor *x, bool at_end, bool constant) {
    if (!x) return NULL;
    ag_span span = ag_span_of(x);
    int64_t bytes = (int64_t)(span.end - span.begin);
    int64_t origin = (int64_t)((uintptr_t)x->data - span.begin);
    char *copy = memcpy(new_stretch(bytes, at_end, -1), x->data - origin, (size_t)bytes);
    return ag_wrap_as(x->ctx, x->dtype, ag_shape_of(x), copy + origin,
                      (ag_layout){x->dims + x->rank, .constant = constant});
}

void fence_inner_memory(fence_side chosen) { side = chosen; }

void spoil_inner_memory(ag_ctx *ctx) {
    if (ctx->workspace) fill_with_nan(ctx->workspace, (int64_t)ag_block_capacity(ctx->workspace));
    for (const stretch *s = stretches; s; s = s->next)
        if (s->offset >= 0) fill_with_nan(s->memory.first, s->memory.bytes);
}

/* Its offset becomes its address, so the plan must run with a null base for its workspace. */
static void move_to_fence(const ag_buffer *buffer, int64_t workspace_bytes) {
    ag_storage *storage = ag_storage_of(buffer);
    if (!storage || !storage->stored || storage->address.base != AG_BASE_WORKSPACE) return;
    int64_t offset = storage->address.offset;
    if (offset >= workspace_bytes) return; /* moved already, for an earlier writer */
    if (!storage->in_place) new_stretch(ag_bytes_of(buffer->type), side == AT_END, offset);
    const stretch *s = stretches;
    while (s->offset != offset) s = s->next;
    storage->address.offset =
        (intptr_t)s->data + (side == AT_END ? planted_overhang : -planted_overhang);
    fenced_so_far.buffers++;
}

/* None of the runs that use it calls another, so one stretch serves all those of a thread. */
static char *fenced_scratch(int64_t bytes) {
    static _Thread_local fenced memory;
    bytes = ag_round_up(bytes, AG_ALIGNMENT);
    if (!memory.first || memory.bytes < bytes) {
        if (memory.first) unmap_fenced(memory);
        memory = map_fenced(1, bytes);
    }
    char *scratch = against_guard(memory, 0, bytes, side == AT_END);
    fill_with_nan(scratch, bytes);
    return scratch;
}

/* The linker sends the library's calls of NAME to __wrap_NAME, and those of __real_NAME to NAME. */
// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(ag_place_buffers);
WRAPPED(ag_plan_run);
WRAPPED(ag_plan_run_steps);
WRAPPED(ag_loop_run);
WRAPPED(ag_run_unrolled);
WRAPPED(ag_run_recurrence);

int64_t __wrap_ag_place_buffers(ag_graph *graph, ag_group *groups, ag_arena *constants) {
    int64_t bytes = __real_ag_place_buffers(graph, groups, constants);
    for (const ag_group *group = groups; group && side && !graph->ctx->status; group = group->next)
        for (int i = 0; i < group->vertices; i++)
            for (int k = 0; k < group->vertex[i]->outputs; k++)
                move_to_fence(&group->vertex[i]->out[k], bytes);
    return bytes;
}

bool __wrap_ag_plan_run_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace) {
    if (side) ((char **)(workspace + plan->bases_offset))[AG_BASE_WORKSPACE] = NULL;
    return __real_ag_plan_run_steps(plan, ctx, workspace);
}

/* The linker does not see its call of the function above, which is in the same file. So a plan
 * without steps binds the operands. */
void __wrap_ag_plan_run(const ag_plan *plan, ag_ctx *ctx, ag_tensor *const *in,
                        ag_tensor *const *out) {
    ag_plan idle = *plan;
    idle.steps = 0, idle.unrolled = NULL;
    __real_ag_plan_run(side ? &idle : plan, ctx, in, out);
    char *workspace = side && !ctx->status ? ag_take_workspace(plan, ctx) : NULL;
    if (!workspace) return;
    __wrap_ag_plan_run_steps(plan, ctx, workspace);
    ag_return_workspace(ctx, workspace);
}

void __wrap_ag_loop_run(const ag_loop *loop, char *const *bases, void *scratch, int threads) {
    if (side && scratch) scratch = fenced_scratch(ag_loop_scratch(loop, threads));
    fenced_so_far.threaded_loops += side && threads > 1;
    __real_ag_loop_run(loop, bases, scratch, threads);
}

bool __wrap_ag_run_unrolled(const ag_unrolled *code, char *const *bases) {
    char **base = (char **)&bases[AG_BASE_WORKSPACE], *workspace = *base;
    if (side) *base = fenced_scratch(ag_unrolled_workspace(code));
    bool done = __real_ag_run_unrolled(code, bases);
    fenced_so_far.unrolled_plans += side && done;
    *base = workspace;
    return done;
}

bool __wrap_ag_run_recurrence(const ag_recurrence *code, const ag_recurrence_call *call) {
    ag_recurrence_call moved = *call;
    if (side) moved.scratch = fenced_scratch(ag_recurrence_scratch(code));
    bool done = __real_ag_run_recurrence(code, &moved);
    fenced_so_far.machine_loops += side && done;
    return done;
}
// NOLINTEND(bugprone-reserved-identifier)
