/* Compiled functions: a list of plans by signature, and how a call reaches one. */
#include "plan/compile.h"

#include "core/write.h"
#include "plan/plan.h"

#include <ambigrad/transforms.h>

#include <pthread.h>

/* Past this many signatures, the one that was used longest ago is dropped. */
#define MOST_PLANS 256

/* A block: a plan, with the dtype, rank, shape and strides of each input. */
typedef struct entry {
    struct entry *next;
    ag_plan *plan;
    int64_t word[];
} entry;

typedef struct {
    ag_fn fn;
    pthread_mutex_t lock;
    entry *entries; /* the most recently used first */
} compiled;

static void release_plan(ag_ctx *ctx, void *block) { ag_release(ctx, ((entry *)block)->plan); }

static void release_entries(ag_ctx *ctx, entry *e) {
    for (entry *next; e; e = next) {
        next = e->next;
        ag_release(ctx, e);
    }
}

static int64_t header_word(const ag_tensor *x) { return x->rank << 8 | x->weak << 4 | x->dtype; }

static bool matches(const entry *e, ag_list in, ag_tensor *const *slot) {
    if (e->plan->inputs != in.count) return false;
    const int64_t *word = e->word;
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        if (*word++ != header_word(x)) return false;
        for (int d = 0; d < 2 * x->rank; d++)
            if (*word++ != x->dims[d]) return false;
    }
    for (int k = 0; k < e->plan->results; k++)
        if ((e->plan->result[k].rank < 0) != (slot[k] == AG_SKIP)) return false;
    return true;
}

static ag_plan *find_plan(compiled *self, ag_ctx *ctx, ag_list in, ag_tensor *const *slot) {
    pthread_mutex_lock(&self->lock);
    entry **link = &self->entries, *found;
    while ((found = *link) && !matches(found, in, slot)) link = &found->next;
    ag_plan *plan = found && ag_plan_is_current(found->plan) ? ag_retain(found->plan) : NULL;
    if (found) *link = found->next;
    if (plan) found->next = self->entries, self->entries = found;
    pthread_mutex_unlock(&self->lock);
    if (!plan) ag_release(ctx, found);
    return plan;
}

static void remember(compiled *self, ag_ctx *ctx, ag_list in, ag_plan *plan) {
    size_t words = 0;
    for (int k = 0; k < in.count; k++) words += 1 + 2 * (size_t)in.at[k]->rank;
    entry *e = ag_block_new(ctx, sizeof *e + words * sizeof(int64_t), release_plan);
    if (!e) return;
    e->plan = ag_retain(plan);
    int64_t *word = e->word;
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        *word++ = header_word(x);
        for (int d = 0; d < 2 * x->rank; d++) *word++ = x->dims[d];
    }
    pthread_mutex_lock(&self->lock);
    e->next = self->entries;
    self->entries = e;
    for (int k = 1; k < MOST_PLANS && e->next; k++) e = e->next;
    entry *dropped = e->next;
    e->next = NULL;
    pthread_mutex_unlock(&self->lock);
    release_entries(ctx, dropped);
}

/* Gives one reference. */
static ag_plan *plan_for(compiled *self, ag_ctx *ctx, ag_list in, ag_tensor *const *slot) {
    ag_plan *plan = find_plan(self, ctx, in, slot);
    if (plan) return plan;
    plan = ag_plan_of(ctx, self->fn.inner, in, slot);
    if (plan) remember(self, ctx, in, plan);
    return plan;
}

/* The tensor in a slot, if the plan can write it directly. */
static ag_tensor *direct_target(const ag_plan *plan, ag_list in, ag_tensor *const *slot, int k) {
    ag_tensor *target = ag_slot_target(slot, k, plan->result[k]);
    if (!target || !target->row_major) return NULL;
    ag_span span = ag_span_of(target);
    for (int j = 0; j < in.count; j++)
        if (ag_spans_overlap(span, ag_span_of(ag_current(in.at[j])))) return NULL;
    for (const ag_capture *c = plan->captures; c; c = c->next)
        if (c->memory == target->memory) return NULL;
    return target;
}

static void run_into_slots(const ag_plan *plan, ag_ctx *ctx, ag_list in, ag_tensor **slot) {
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, out, plan->results);
    AG_TEMPORARY(ctx, ag_tensor *, pending, plan->results);
    if (!out || !pending) return;
    bool all_direct = true;
    for (int k = 0; k < plan->results && !ctx->status; k++) {
        pending[k] = AG_SKIP;
        if (slot[k] == AG_SKIP) continue;
        if (slot[k] && (out[k] = direct_target(plan, in, slot, k))) {
            ag_note_write(out[k]);
        } else {
            out[k] = ag_tensor_new(ctx, plan->result[k]);
            if (plan->weak_result[k]) ag_weaken(out[k]);
            pending[k] = slot[k];
            all_direct = false;
        }
    }
    if (!ctx->status) ag_plan_run(plan, ctx, in.at, out);
    if (!all_direct && !ctx->status) ag_deliver(ctx, out, (ag_slots){pending, plan->results});
    for (int k = 0; k < plan->results; k++) {
        if (slot[k] || ctx->status)
            out[k] = NULL;
        else
            slot[k] = out[k];
    }
    if (ctx->height > height)
        ag_unwind(ctx, height, (ag_list){out, all_direct ? 0 : plan->results});
}

static void note_uses(const ag_plan *plan, ag_ctx *ctx, ag_list in) {
    for (int k = 0; k < in.count; k++) ag_note_use(ag_current(in.at[k]));
    for (const ag_capture *c = plan->captures; c; c = c->next)
        ag_captures_note_memory(ctx, c->memory);
}

/* Under a transform, inside another recording, or while a sparse function looks at its ops, the
 * body runs there instead. */
static bool call(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **slot) {
    if (ctx->recorder || ctx->assumptions) return false;
    for (int k = 0; k < in.count; k++)
        if (ag_current(in.at[k])->level) return false;
    ag_plan *plan = plan_for((compiled *)f, ctx, in, slot);
    if (plan && ctx->captures) note_uses(plan, ctx, in);
    if (plan && !ctx->status) run_into_slots(plan, ctx, in, slot);
    ag_release(ctx, plan);
    return true;
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (!call(f, ctx, in, out)) ag_invoke(f->inner, ctx, in, out);
}

static void clear(ag_ctx *ctx, ag_fn *f) {
    compiled *self = (compiled *)f;
    release_entries(ctx, self->entries);
    pthread_mutex_destroy(&self->lock);
}

static const ag_fn_kind kind = {.name = "compile", .invoke = invoke, .call = call, .clear = clear};

ag_fn *ag_compile_in(ag_ctx *ctx, ag_fn *f) {
    compiled *self = f ? ag_fn_new(ctx, &kind, sizeof *self, f->results, f, AG_NO_ATTR) : NULL;
    if (self) self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return (ag_fn *)self;
}

ag_fn *ag_compile(ag_fn *f) { return f ? ag_compile_in(f->ctx, f) : NULL; }

bool ag_is_compiled(const ag_fn *f) { return f->kind == &kind; }
