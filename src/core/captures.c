#include "core/captures.h"

#include "core/digest.h"
#include "core/key.h"

/* The key is a block, or a hash of the place and layout of a view of wrapped memory. */
typedef struct ag_captured {
    uint64_t key;
    void *block;    /* a reference; NULL in a free entry */
    uint64_t state; /* the version when the run ended, or for wrapped memory a digest */
    bool versioned; /* `block` is memory, which `state` is the version of */
} captured;

/* What a run writes first is its own scratch. Of wrapped memory only the part that is read counts,
 * so that a slice costs no more than its size. */
typedef enum { READ, VIEWED, WRITTEN } use;

static void finalize(ag_ctx *ctx, void *block) {
    ag_captures *c = block;
    for (size_t k = 0; k < c->size; k++) ag_release(ctx, c->table[k].block);
    ag_release(ctx, c->table);
}

ag_captures *ag_captures_begin(const ag_step *step, const ag_captures *first) {
    ag_ctx *ctx = step->ctx;
    ag_captures *c = ag_block_new(ctx, sizeof *c, finalize);
    if (!c) return NULL;
    *c = (ag_captures){
        .outer = ctx->captures, .first = first, .step = step, .epoch = ++ctx->pool.epoch};
    return ctx->captures = c;
}

void ag_captures_end(ag_captures *c) {
    if (!c) return;
    c->step->ctx->captures = c->outer;
    for (captured *e = c->table; e && e < c->table + c->size; e++)
        if (e->versioned) e->state = ag_header_of(e->block)->version;
}

/* The entry with this key, or the free one for it. The table must not be empty. */
static captured *entry_for(const ag_captures *c, uint64_t key) {
    size_t at = ag_hash_word(0, (int64_t)key);
    for (;; at++) {
        captured *e = &c->table[at & (c->size - 1)];
        if (!e->block || e->key == key) return e;
    }
}

static bool grow(ag_ctx *ctx, ag_captures *c) {
    captured *old = c->table;
    size_t size = c->size, larger = size ? 2 * size : 8;
    captured *table = ag_block_zeroed(ctx, larger * sizeof *table, NULL);
    if (!table) return false;
    c->table = table;
    c->size = larger;
    for (size_t k = 0; k < size; k++)
        if (old[k].block) *entry_for(c, old[k].key) = old[k];
    ag_release(ctx, old);
    return true;
}

/* Gives NULL if the key is known already, or on failure. */
static captured *add(ag_captures *c, uint64_t key, void *block) {
    if (2 * c->used >= c->size && !grow(c->step->ctx, c)) return NULL;
    captured *e = entry_for(c, key);
    if (e->block) return NULL;
    *e = (captured){.key = key, .block = ag_retain(block)};
    c->used++;
    return e;
}

static void compare(const ag_captures *c, const captured *e, ag_list named) {
    const captured *before = c->first && c->first->size ? entry_for(c->first, e->key) : NULL;
    if (before && before->block && before->state != e->state)
        ag_error(c->step->ctx, AG_ERROR_STATE, ag_step_name(c->step), named,
                 "%s that the function captures has been overwritten since the call, and the "
                 "derivative needs it; pass it as an input",
                 e->versioned ? "a tensor" : "wrapped memory");
}

static bool is_older(const ag_captures *c, const void *block) {
    return !ag_since_run(c->step->ctx, c, ag_header_of(block)->epoch);
}

static bool wraps_memory(const ag_tensor *x, const void *memory) {
    if (!x) return false;
    if (!x->level) return x->memory == memory;
    return wraps_memory(x->value, memory) || wraps_memory(x->partner, memory);
}

bool ag_views_memory(ag_list tensors, const void *memory) {
    for (int k = 0; k < tensors.count; k++)
        if (wraps_memory(tensors.at[k], memory)) return true;
    return false;
}

static void note_version(ag_captures *c, void *memory, use how, ag_list named) {
    captured *e = add(c, (uintptr_t)memory, memory);
    if (!e) return;
    e->state = ag_header_of(memory)->version;
    e->versioned = true;
    if (how != WRITTEN) compare(c, e, named);
}

static void note_contents(ag_captures *c, ag_tensor *x) {
    captured *e = add(c, ag_hash_words((uintptr_t)x->data, (ag_ints){x->dims, 2 * x->rank}), x);
    if (!e) return;
    e->state = ag_array_digest(x->ctx, &x->array);
    compare(c, e, AG_LIST(x));
}

static void note(ag_tensor *x, use how) {
    for (ag_captures *c = x->ctx->captures; c && x->memory; c = c->outer) {
        if (!is_older(c, x->memory) || ag_views_memory(c->step->in, x->memory)) continue;
        const ag_header *memory = ag_header_of(x->memory);
        if (!memory->constant && !memory->foreign) note_version(c, x->memory, how, AG_LIST(x));
        if (!memory->constant && memory->foreign && how == READ) note_contents(c, x);
        if (is_older(c, x)) add(c, (uintptr_t)x, x);
    }
}

void ag_captures_note(ag_tensor *plain) { note(plain, READ); }
void ag_captures_note_write(ag_tensor *plain) { note(plain, WRITTEN); }

void ag_captures_note_step(const ag_step *step) {
    for (int k = 0; k < step->in.count; k++) note(step->in.at[k], step->op->view ? VIEWED : READ);
    for (ag_captures *c = step->ctx->captures; c && step->op->ordered; c = c->outer)
        c->ordered = true;
}

void ag_captures_note_memory(ag_ctx *ctx, void *memory) {
    for (ag_captures *c = ctx->captures; c; c = c->outer)
        if (is_older(c, memory)) note_version(c, memory, READ, AG_EMPTY);
}
