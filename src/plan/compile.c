/* Compiled functions: a list of plans by signature, and how a call reaches one. */
#include "plan/compile.h"

#include "core/write.h"
#include "plan/plan.h"

#include <ambigrad/transforms.h>

#include <pthread.h>
#include <string.h>

/* Past this many signatures, the one that was used longest ago is dropped. */
#define MOST_PLANS 256

/* A block: a plan, with the dtype, rank, shape and strides of each input. */
typedef struct entry {
    struct entry *next;
    ag_plan *plan;
    ag_dependency *dependencies; /* the C data that its recording read */
    /* A second recording, from the bytes that earlier ones left, has given the same. So what
     * recordings write there is scratch, and no state that moves on, as a count of steps would. */
    bool confirmed;
    bool calls_user;
    int64_t word[];
} entry;

typedef struct {
    ag_fn fn;
    pthread_mutex_t lock;
    entry *entries; /* the most recently used first */
} compiled;

static void release_plan(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((entry *)block)->plan);
    ag_release(ctx, ((entry *)block)->dependencies);
}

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
    for (int k = 0; slot && k < e->plan->results; k++)
        if ((e->plan->result[k].rank < 0) != (slot[k] == AG_SKIP)) return false;
    return true;
}

/* The bytes from `at` to the end of a live input that covers it, or 0. */
static size_t live_bytes_from(const ag_plan *plan, const char *at) {
    for (const ag_live_input *x = plan->live; x; x = x->next) {
        ag_span span = ag_span_of(x->view);
        if (x->view->row_major && span.begin <= (uintptr_t)at && (uintptr_t)at < span.end)
            return span.end - (uintptr_t)at;
    }
    return 0;
}

/* A part of the data behind `user` that the plan reads as a live input may change freely. */
static bool caller_has_changed(const ag_plan *plan, const ag_dependency *d) {
    const ag_known_bytes *known = d->known;
    if (memcmp(known->data, known->copy, known->bytes) == 0) return false;
    for (size_t k = 0, same = 1; k < known->bytes && !d->wrapped; k += same) {
        same = known->data[k] == known->copy[k] ? 1 : live_bytes_from(plan, known->data + k);
        if (!same) return true;
    }
    return d->wrapped;
}

typedef enum { CURRENT, UNCONFIRMED, OUTDATED } standing;

static standing standing_of(const entry *e) {
    standing found = ag_plan_is_current(e->plan) ? CURRENT : OUTDATED;
    for (const ag_dependency *d = e->dependencies; d && found != OUTDATED; d = d->next) {
        if (!e->confirmed && d->rewrites != d->known->rewrites) found = UNCONFIRMED;
        if (caller_has_changed(e->plan, d)) found = OUTDATED;
    }
    return found;
}

/* Gives a reference, or NULL. An entry that is not current leaves the list. */
static entry *find_entry(compiled *self, ag_list in, ag_tensor *const *slot, standing *found) {
    pthread_mutex_lock(&self->lock);
    entry **link = &self->entries, *e;
    while ((e = *link) && !matches(e, in, slot)) link = &e->next;
    *found = e ? standing_of(e) : OUTDATED;
    if (e) *link = e->next;
    if (*found == CURRENT) e->next = self->entries, self->entries = ag_retain(e);
    pthread_mutex_unlock(&self->lock);
    return e;
}

/* Gives a reference, or NULL with an error. */
static entry *record(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor *const *slot) {
    size_t words = 0;
    for (int k = 0; k < in.count; k++) words += 1 + 2 * (size_t)in.at[k]->rank;
    entry *e = ag_block_zeroed(ctx, sizeof *e + words * sizeof(int64_t), release_plan);
    if (!e) return NULL;
    ag_user_log log;
    ag_user_log_begin(ctx, &log);
    e->plan = ag_plan_of(ctx, f, in, slot);
    e->dependencies = ag_user_log_end(ctx, &log);
    if (!e->plan) {
        ag_release(ctx, e);
        return NULL;
    }
    e->calls_user = ag_calls_impure_op(e->plan);
    int64_t *word = e->word;
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        *word++ = header_word(x);
        for (int d = 0; d < 2 * x->rank; d++) *word++ = x->dims[d];
    }
    return e;
}

static void remember(compiled *self, ag_ctx *ctx, entry *e) {
    ag_retain(e);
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
static entry *entry_for(compiled *self, ag_ctx *ctx, ag_list in, ag_tensor *const *slot) {
    standing found;
    entry *old = find_entry(self, in, slot, &found);
    if (found == CURRENT) return old;
    entry *e = record(self->fn.inner, ctx, in, slot);
    if (e) e->confirmed = found == UNCONFIRMED && e->plan->digest == old->plan->digest;
    if (e) remember(self, ctx, e);
    ag_release(ctx, old);
    return e;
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
    for (const ag_live_input *x = plan->live; x; x = x->next)
        if (ag_spans_overlap(span, ag_span_of(x->view))) return NULL;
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

/* Under a transform, inside another recording, or while a sparse function or a watched run looks at
 * its ops, the body runs there instead. */
static bool call(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **slot) {
    if (ctx->recorder || ctx->assumptions || ctx->watched) return false;
    for (int k = 0; k < in.count; k++)
        if (ag_current(in.at[k])->level) return false;
    entry *e = entry_for((compiled *)f, ctx, in, slot);
    if (!e) return true;
    run_into_slots(e->plan, ctx, in, slot);
    /* The user's code that the plan has called may have written scratch too. */
    for (ag_dependency *d = e->dependencies; d && e->calls_user; d = d->next)
        if (!d->wrapped) ag_accept_scratch(d->known);
    ag_release(ctx, e);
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

bool ag_has_stale_plan(ag_fn *f, ag_ctx *ctx, ag_list in) {
    if (!ag_is_compiled(f)) return false;
    compiled *self = (compiled *)f;
    /* The plans for different skipped results may be of different ages. */
    int plans = 0;
    uint64_t digest[MOST_PLANS];
    pthread_mutex_lock(&self->lock);
    for (const entry *e = self->entries; e; e = e->next)
        if (matches(e, in, NULL) && standing_of(e) == CURRENT) digest[plans++] = e->plan->digest;
    pthread_mutex_unlock(&self->lock);
    const entry *now = plans ? ag_own(ctx, record(f->inner, ctx, in, NULL)) : NULL;
    ag_forgive(ctx);
    for (int k = 0; k < plans; k++)
        if (!now || digest[k] != now->plan->digest) return true;
    return false;
}
