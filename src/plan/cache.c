/* Finds the plan for a call, and records anew when there is none or what it read has changed. */
#include "plan/cache.h"

#include "core/write.h"
#include "plan/compile.h"

#include <string.h>

/* Past this many signatures, the one that was used longest ago is dropped. */
#define MOST_PLANS 256

static void release_plan(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((ag_plan_entry *)block)->plan);
    ag_release(ctx, ((ag_plan_entry *)block)->dependencies);
}

static void release_entries(ag_ctx *ctx, ag_plan_entry *e) {
    for (ag_plan_entry *next; e; e = next) {
        next = e->next;
        ag_release(ctx, e);
    }
}

void ag_clear_plans(ag_ctx *ctx, ag_compiled *self) {
    pthread_mutex_lock(&self->lock);
    ag_plan_entry *entries = self->entries;
    self->entries = NULL;
    pthread_mutex_unlock(&self->lock);
    release_entries(ctx, entries);
    for (int k = 0; k < AG_RECENT_PLANS; k++) {
        ag_release(ctx, self->for_arrays[k]);
        self->for_arrays[k] = NULL;
    }
}

static int64_t header_word(const ag_tensor *x) {
    return ag_signature_word(x->rank, x->weak, x->dtype);
}

static bool matches(const ag_plan_entry *e, ag_list in, ag_tensor *const *slot) {
    if (e->plan->inputs != in.count) return false;
    const int64_t *word = e->word;
    for (int k = 0; k < in.count; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        if (*word++ != header_word(x)) return false;
        for (int d = 0; d < 2 * x->rank; d += 2, word += 2)
            if ((word[0] ^ x->dims[d]) | (word[1] ^ x->dims[d + 1])) return false;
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

static standing standing_of(const ag_plan_entry *e) {
    standing found = ag_plan_is_current(e->plan) ? CURRENT : OUTDATED;
    for (const ag_dependency *d = e->dependencies; d && found != OUTDATED; d = d->next) {
        if (!e->confirmed && d->rewrites != d->known->rewrites) found = UNCONFIRMED;
        if (caller_has_changed(e->plan, d)) found = OUTDATED;
    }
    return found;
}

bool ag_entry_is_current(const ag_plan_entry *e) { return standing_of(e) == CURRENT; }

static void move_to_front(ag_compiled *self, ag_plan_entry **link) {
    ag_plan_entry *e = *link;
    *link = e->next;
    e->next = self->entries, self->entries = e;
}

static bool is_untried(const ag_search *search, const ag_plan_entry *e) {
    for (int k = 0; k < search->tried; k++)
        if (search->path[k] == e->plan->path) return false;
    return search->tried < AG_MOST_PATHS;
}

/* Gives a reference, or NULL. An entry that is not current leaves the list. */
static ag_plan_entry *find_entry(ag_compiled *self, ag_list in, ag_tensor *const *slot,
                                 const ag_search *search, standing *found) {
    pthread_mutex_lock(&self->lock);
    ag_plan_entry **link = &self->entries, *e;
    while ((e = *link) && !(matches(e, in, slot) && is_untried(search, e))) link = &e->next;
    *found = e ? standing_of(e) : OUTDATED;
    if (*found == CURRENT) ag_retain(e);
    if (*found == CURRENT && !search->tried) move_to_front(self, link);
    if (*found != CURRENT && e) *link = e->next;
    pthread_mutex_unlock(&self->lock);
    return e;
}

void ag_prefer_entry(ag_compiled *self, const ag_plan_entry *e) {
    pthread_mutex_lock(&self->lock);
    ag_plan_entry **link = &self->entries;
    while (*link && *link != e) link = &(*link)->next;
    if (*link) move_to_front(self, link);
    pthread_mutex_unlock(&self->lock);
}

/* Gives a reference, or NULL with an error. */
static ag_plan_entry *record(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor *const *slot) {
    size_t words = 0;
    for (int k = 0; k < in.count; k++) words += 1 + 2 * (size_t)in.at[k]->rank;
    ag_plan_entry *e = ag_block_zeroed(ctx, sizeof *e + words * sizeof(int64_t), release_plan);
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

/* Takes out the entry whose place a new one takes: that of the same path, or if its signature has
 * too many, the oldest. Gives its reference, or NULL. */
static ag_plan_entry *displaced_by(const ag_plan_entry *e, ag_compiled *self, ag_list in,
                                   ag_tensor *const *slot) {
    int paths = 0;
    for (ag_plan_entry **link = &self->entries, *old; (old = *link); link = &old->next) {
        if (!matches(old, in, slot)) continue;
        if (old->plan->path != e->plan->path && ++paths < AG_MOST_PATHS) continue;
        *link = old->next;
        return old;
    }
    return NULL;
}

static void remember(ag_compiled *self, ag_ctx *ctx, ag_plan_entry *e, ag_list in,
                     ag_tensor *const *slot) {
    ag_retain(e);
    pthread_mutex_lock(&self->lock);
    ag_plan_entry *displaced = displaced_by(e, self, in, slot);
    e->next = self->entries;
    self->entries = e;
    for (int k = 1; k < MOST_PLANS && e->next; k++) e = e->next;
    ag_plan_entry *dropped = e->next;
    e->next = NULL;
    pthread_mutex_unlock(&self->lock);
    release_entries(ctx, dropped);
    ag_release(ctx, displaced);
}

ag_plan_entry *ag_entry_for(ag_compiled *self, ag_ctx *ctx, ag_list in, ag_tensor *const *slot,
                            ag_search *search) {
    standing found;
    ag_plan_entry *old = find_entry(self, in, slot, search, &found);
    search->doubted = found == CURRENT && old->plan->path;
    if (search->doubted) search->path[search->tried++] = old->plan->path;
    if (found == CURRENT) return old;
    ag_plan_entry *e = record(self->fn.inner, ctx, in, slot);
    if (e) e->confirmed = found == UNCONFIRMED && e->plan->digest == old->plan->digest;
    if (e) remember(self, ctx, e, in, slot);
    ag_release(ctx, old);
    return e;
}

bool ag_has_stale_plan(ag_fn *f, ag_ctx *ctx, ag_list in) {
    if (!ag_is_compiled(f)) return false;
    ag_compiled *self = (ag_compiled *)f;
    /* The plans for different skipped results may be of different ages. */
    int plans = 0;
    uint64_t digest[MOST_PLANS], path[MOST_PLANS];
    pthread_mutex_lock(&self->lock);
    for (const ag_plan_entry *e = self->entries; e; e = e->next)
        if (matches(e, in, NULL) && standing_of(e) == CURRENT)
            path[plans] = e->plan->path, digest[plans++] = e->plan->digest;
    pthread_mutex_unlock(&self->lock);
    const ag_plan_entry *now = plans ? ag_own(ctx, record(f->inner, ctx, in, NULL)) : NULL;
    ag_forgive(ctx);
    for (int k = 0; k < plans; k++)
        if (!now || (path[k] == now->plan->path && digest[k] != now->plan->digest) ||
            !path[k] != !now->plan->path)
            return true;
    return false;
}
