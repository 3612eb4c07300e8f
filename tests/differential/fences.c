/* Implements fences.h. */
#include "fences.h"

#include "backend/native/recurrence.h"
#include "core/spans.h"
#include "plan/pipeline/pipeline.h"
#include "support/fenced.h"
#include "support/fuzz.h"

#include <omp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

fence_counts fenced_so_far;
int64_t planted_overhang;
static fence_side side;

/* Memory of an operand. */
typedef struct stretch {
    struct stretch *next;
    fenced memory;
} stretch;
static stretch *stretches;

/* An inner buffer, which has pages of its own. All of these are offsets in the workspace. */
typedef struct moved_buffer {
    struct moved_buffer *next;
    int64_t before, now, first_page, guard;
} moved_buffer;

/* The buffers that a plan has at one base: its workspace, or the slab of a pipeline. Each thread
 * that runs it gets memory for them, with guard pages in between. */
typedef struct spread_plan {
    struct spread_plan *next;
    const ag_arena *arena; /* by which the plan is known */
    int base;
    moved_buffer *buffers;
    int64_t usual_bytes, end;
    fenced workspace[MOST_THREADS];
} spread_plan;
static spread_plan *plans; /* the latest first, as are the buffers */

static void *new_record(size_t bytes) {
    void *record = calloc(1, bytes);
    REQUIRE(record, "no memory");
    return record;
}

static void fill_with_nan(void *memory, int64_t bytes) { memset(memory, 0xFF, (size_t)bytes); }

void unmap_all_fences(void) {
    for (stretch *s; (s = stretches); free(s)) {
        stretches = s->next;
        unmap_fenced(s->memory);
    }
    for (spread_plan *p; (p = plans); free(p)) {
        plans = p->next;
        for (moved_buffer *b; (b = p->buffers); free(b)) p->buffers = b->next;
        for (int k = 0; k < MOST_THREADS; k++)
            if (p->workspace[k].first) unmap_fenced(p->workspace[k]);
    }
}

ag_tensor *fenced_copy(ag_tensor *x, bool at_end, bool constant) {
    if (!x) return NULL;
    ag_span span = ag_span_of(x);
    int64_t bytes = (int64_t)(span.end - span.begin);
    int64_t origin = (int64_t)((uintptr_t)x->data - span.begin);
    stretch *s = new_record(sizeof *s);
    *s = (stretch){stretches, map_fenced(1, bytes)};
    stretches = s;
    fill_with_nan(s->memory.first, s->memory.bytes);
    char *copy =
        memcpy(against_guard(s->memory, 0, bytes, at_end), x->data - origin, (size_t)bytes);
    return ag_wrap_as(x->ctx, x->dtype, ag_shape_of(x), copy + origin,
                      (ag_layout){x->dims + x->rank, .constant = constant});
}

void fence_inner_memory(fence_side chosen) { side = chosen; }

static void spoil_buffers(const spread_plan *p, char *workspace) {
    for (const moved_buffer *b = p->buffers; workspace && b; b = b->next)
        fill_with_nan(workspace + b->first_page, b->guard - b->first_page);
}

void spoil_inner_memory(ag_ctx *ctx) {
    if (ctx->workspace) fill_with_nan(ctx->workspace, (int64_t)ag_block_capacity(ctx->workspace));
    for (const spread_plan *p = plans; p; p = p->next)
        for (int k = 0; k < MOST_THREADS; k++) spoil_buffers(p, p->workspace[k].first);
}

static int64_t page_bytes(void) { return sysconf(_SC_PAGESIZE); }

/* Moves it past the bytes that all buffers had, unless an earlier writer has done so. */
static void move_apart(spread_plan *p, const ag_buffer *buffer) {
    ag_storage *storage = ag_storage_of(buffer);
    if (!storage || !storage->stored || storage->address.base != p->base ||
        storage->address.offset > p->usual_bytes)
        return;
    if (!storage->in_place) {
        int64_t bytes = ag_bytes_of(buffer->type);
        if (storage->within) bytes = bytes / storage->within->rows * storage->within->slab_rows;
        int64_t guard = p->end + ag_round_up(bytes, page_bytes());
        int64_t now = side == AT_END ? guard - bytes + planted_overhang : p->end - planted_overhang;
        moved_buffer *b = new_record(sizeof *b);
        *b = (moved_buffer){p->buffers, storage->address.offset, now, p->end, guard};
        p->buffers = b, p->end = guard + page_bytes();
        fenced_so_far.buffers++;
    }
    /* Once it has moved, no older buffer matches. */
    for (const moved_buffer *b = p->buffers; b; b = b->next)
        if (b->before == storage->address.offset) storage->address.offset = b->now;
}

/* Gives the bytes that the buffers at this base then need. */
static int64_t spread(const ag_group *groups, const ag_arena *arena, int base, int64_t bytes) {
    spread_plan *p = new_record(sizeof *p);
    *p = (spread_plan){plans, arena, base, .usual_bytes = bytes};
    p->end = ag_round_up(bytes, page_bytes()) + page_bytes();
    plans = p;
    for (const ag_group *group = groups; group && side; group = group->next)
        for (int i = 0; i < group->vertices; i++)
            for (int k = 0; k < group->vertex[i]->outputs; k++)
                move_apart(p, &group->vertex[i]->out[k]);
    return p->buffers ? p->end : bytes;
}

static void forbid(char *page) {
    REQUIRE(!mprotect(page, (size_t)page_bytes(), PROT_NONE), "no guard page");
}

/* NULL if the plan's buffers have not been moved. */
static char *guarded_memory(const ag_plan *plan, int base) {
    spread_plan *p = plans;
    while (p && (p->arena != &plan->arena || p->base != base)) p = p->next;
    if (!p || !p->buffers) return NULL;
    fenced *own = &p->workspace[omp_get_thread_num()];
    if (own->first) return own->first;
    *own = map_fenced(1, base == AG_BASE_SLAB ? p->end : plan->workspace_bytes);
    spoil_buffers(p, own->first);
    for (const moved_buffer *b = p->buffers; b; b = b->next) {
        forbid(own->first + b->guard);
        if (!b->next) forbid(own->first + b->first_page - page_bytes());
    }
    return own->first;
}

/* A call may run a loop, but neither runs another of its kind. So a thread needs one stretch each.
 */
typedef enum { OF_LOOP, OF_CALL } scratch_user;

static char *fenced_scratch(scratch_user user, int64_t bytes) {
    static _Thread_local fenced kept[2];
    fenced *memory = &kept[user];
    bytes = ag_round_up(bytes, AG_ALIGNMENT);
    if (!memory->first || memory->bytes < bytes) {
        if (memory->first) unmap_fenced(*memory);
        *memory = map_fenced(1, bytes);
    }
    char *scratch = against_guard(*memory, 0, bytes, side == AT_END);
    fill_with_nan(scratch, bytes);
    return scratch;
}

/* The linker sends the library's calls of NAME to __wrap_NAME, and those of __real_NAME to NAME. */
// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(ag_place_buffers);
WRAPPED(ag_plan_run);
WRAPPED(ag_plan_run_steps);
WRAPPED(ag_run_step);
WRAPPED(ag_loop_run);
WRAPPED(ag_run_unrolled);
WRAPPED(ag_run_recurrence);

int64_t __wrap_ag_place_buffers(ag_graph *graph, ag_group *groups, ag_arena *constants) {
    int64_t bytes = __real_ag_place_buffers(graph, groups, constants);
    if (graph->ctx->status) return bytes;
    int64_t slab_bytes = 0;
    for (const ag_group *group = groups; group; group = group->next)
        if (group->pipeline) slab_bytes = ag_max64(slab_bytes, group->pipeline->buffer_bytes);
    slab_bytes = spread(groups, constants, AG_BASE_SLAB, slab_bytes);
    for (const ag_group *group = groups; group && side; group = group->next)
        if (group->pipeline) group->pipeline->buffer_bytes = slab_bytes;
    return spread(groups, constants, AG_BASE_WORKSPACE, bytes);
}

/* The plan whose pipeline the threads may be running. NULL if each runs a plan of its own. */
static const ag_plan *shared_plan;

bool __wrap_ag_plan_run_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace) {
    if (!omp_in_parallel()) shared_plan = plan;
    char *guarded = side ? guarded_memory(plan, AG_BASE_WORKSPACE) : NULL;
    if (!guarded) return __real_ag_plan_run_steps(plan, ctx, workspace);
    memcpy(guarded + plan->bases_offset, workspace + plan->bases_offset,
           (size_t)(plan->workspace_bytes - plan->bases_offset));
    ag_plan_bind(plan, guarded);
    return __real_ag_plan_run_steps(plan, ctx, guarded);
}

/* Only the steps of a pipeline have no context. */
bool __wrap_ag_run_step(const ag_plan_step *step, ag_ctx *ctx, const ag_step_memory *memory) {
    ag_step_memory moved = *memory;
    char *slab = side && !ctx && shared_plan ? guarded_memory(shared_plan, AG_BASE_SLAB) : NULL;
    if (slab) ((char **)moved.bases)[AG_BASE_WORKSPACE] = slab, fenced_so_far.steps_on_slabs++;
    bool holds_plans = step->prepared && step->frame.op->child;
    if (side && step->prepared && !holds_plans)
        moved.scratch = fenced_scratch(OF_CALL, step->prepared->scratch_bytes);
    if (!holds_plans || omp_in_parallel()) return __real_ag_run_step(step, ctx, &moved);
    const ag_plan *outer = shared_plan;
    shared_plan = NULL;
    bool done = __real_ag_run_step(step, ctx, &moved);
    shared_plan = outer;
    return done;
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
    if (side && scratch) scratch = fenced_scratch(OF_LOOP, ag_loop_scratch(loop, threads));
    fenced_so_far.threaded_loops += side && threads > 1;
    __real_ag_loop_run(loop, bases, scratch, threads);
}

bool __wrap_ag_run_unrolled(const ag_unrolled *code, char *const *bases) {
    char **base = (char **)&bases[AG_BASE_WORKSPACE], *workspace = *base;
    if (side) *base = fenced_scratch(OF_LOOP, ag_unrolled_workspace(code));
    bool done = __real_ag_run_unrolled(code, bases);
    fenced_so_far.unrolled_plans += side && done;
    *base = workspace;
    return done;
}

bool __wrap_ag_run_recurrence(const ag_recurrence *code, const ag_recurrence_call *call) {
    ag_recurrence_call moved = *call;
    if (side) moved.scratch = fenced_scratch(OF_LOOP, ag_recurrence_scratch(code));
    bool done = __real_ag_run_recurrence(code, &moved);
    fenced_so_far.machine_loops += side && done;
    return done;
}
// NOLINTEND(bugprone-reserved-identifier)
