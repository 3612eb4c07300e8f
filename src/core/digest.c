/* Watched runs, and the digests of tensors in them. */
#include "core/digest.h"

#include "backend/interpret/map.h"
#include "core/key.h"
#include "core/level.h"

#include <string.h>

/* Independent chains hide the latency of the multiplication. */
#define CHAINS 8

static uint64_t bytes_digest(const char *data, size_t bytes) {
    uint64_t chain[CHAINS] = {bytes};
    int64_t word[CHAINS], rest[CHAINS] = {0};
    for (; bytes >= sizeof word; bytes -= sizeof word, data += sizeof word)
        for (int k = 0; k < CHAINS; k++) {
            memcpy(&word[k], data + k * sizeof *word, sizeof *word);
            chain[k] = ag_hash_word(chain[k], word[k]);
        }
    memcpy(rest, data, bytes);
    return ag_hash_words(ag_hash_words(0, (ag_ints){(int64_t *)chain, CHAINS}),
                         (ag_ints){rest, CHAINS});
}

uint64_t ag_array_digest(ag_ctx *ctx, const ag_array *x) {
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    /* An axis along which `x` repeats is read once. */
    for (int d = 0; d < x->rank; d++) shape[d] = x->stride[d] ? x->shape[d] : x->shape[d] > 0;
    ag_array once = {.type = {x->dtype, x->rank, shape}, x->stride, x->data};
    size_t bytes = (size_t)(ag_elements(once.type) * ag_dtype_size(x->dtype));
    if (!bytes) return 0;
    if (ag_is_row_major(&once)) return bytes_digest(x->data, bytes);
    ag_row_major_strides(once.type, stride);
    ag_array dense = {.type = once.type, stride, ag_block_new(ctx, bytes, NULL)};
    if (!dense.data) return 0;
    ag_copy_array(&once, &dense);
    uint64_t digest = bytes_digest(dense.data, bytes);
    ag_release(ctx, dense.data);
    return digest;
}

/* An entry of a run's hash set. */
typedef struct ag_captured {
    ag_tensor *tensor; /* a reference, or NULL */
    uint64_t contents; /* of wrapped memory, which is read once in a run; else 0 */
} captured;

static void release_captured(ag_ctx *ctx, void *block) {
    ag_watched_run *run = block;
    for (size_t k = 0; k < run->size; k++) ag_release(ctx, run->table[k].tensor);
    ag_release(ctx, run->table);
}

ag_watched_run *ag_watch_begin(ag_ctx *ctx) {
    ag_watched_run *run = ag_own(ctx, ag_block_zeroed(ctx, sizeof *run, release_captured));
    if (!run) return NULL;
    *run = (ag_watched_run){
        .outer = ctx->watched, .before = ctx->pool.birth, .recorded = ctx->recorder};
    ctx->pool.birth = (ag_birth){run->before.epoch + 1, 0};
    ctx->watches++;
    return ctx->watched = run;
}

void ag_watch_end(ag_ctx *ctx, ag_watched_run *run) {
    if (!run) return;
    ctx->watched = run->outer;
    ctx->watches--;
    ctx->pool.birth.stamp = run->before.stamp;
    if (run->outer) run->outer->ordered |= run->ordered;
}

static captured *entry_for(const ag_watched_run *run, const ag_tensor *x) {
    for (size_t at = ag_hash_word(0, (intptr_t)x);; at++) {
        captured *e = &run->table[at & (run->size - 1)];
        if (!e->tensor || e->tensor == x) return e;
    }
}

/* The entry of `x`, or NULL if the run has made it, or for lack of memory. */
static captured *keep(ag_ctx *ctx, ag_watched_run *run, ag_tensor *x) {
    if (!run || ag_born_after(&ctx->pool, run->before.epoch, x)) return NULL;
    keep(ctx, run->outer, x);
    if (2 * run->used >= run->size) {
        ag_watched_run larger = {.size = run->size ? 2 * run->size : 8};
        if (!(larger.table = ag_block_zeroed(ctx, larger.size * sizeof(captured), NULL)))
            return NULL;
        for (size_t k = 0; k < run->size; k++)
            if (run->table[k].tensor) *entry_for(&larger, run->table[k].tensor) = run->table[k];
        ag_release(ctx, run->table);
        run->table = larger.table, run->size = larger.size;
    }
    captured *e = entry_for(run, x);
    if (!e->tensor) e->tensor = ag_retain(x), run->used++;
    return e;
}

void ag_keep_if_captured(ag_tensor *plain) { keep(plain->ctx, plain->ctx->watched, plain); }

static bool is_made_in_a_run(const ag_ctx *ctx, const ag_tensor *x) {
    const ag_watched_run *run = ctx->watched;
    while (run && run->outer) run = run->outer;
    return run && ag_born_after(&ctx->pool, run->before.epoch, x);
}

/* A view reads no element, so that a slice of wrapped memory costs no more than its own size. */
static uint64_t plain_digest(ag_ctx *ctx, ag_tensor *x, bool viewed) {
    captured *kept = keep(ctx, ctx->watched, x);
    const ag_header *memory = ag_header_of(x->memory);
    uint32_t *stamp = &ag_header_of(x)->birth.stamp;
    if (memory->scratch) return viewed ? 0 : ag_array_digest(ctx, &x->array);
    /* A plan reads wrapped memory when it runs, so to a recording only the address matters. */
    if (ag_is_live_memory(x) && !ctx->recorder) {
        if (viewed || !kept) return viewed ? 0 : ag_array_digest(ctx, &x->array);
        return kept->contents = kept->contents ? kept->contents : ag_array_digest(ctx, &x->array);
    }
    if (!*stamp && is_made_in_a_run(ctx, x)) *stamp = (uint32_t)ag_array_digest(ctx, &x->array) | 1;
    ag_ints layout = {x->dims, 2 * x->rank};
    return ag_hash_word(*stamp ? *stamp : ag_hash_words((uintptr_t)x->data, layout),
                        (int64_t)memory->version);
}

static uint64_t tensor_digest(ag_tensor *x, bool viewed) {
    if (!x) return 0;
    x = ag_current(x);
    if (x->value) return tensor_digest(x->value, viewed) + 3 * tensor_digest(x->partner, viewed);
    return x->level ? ag_header_of(x)->birth.stamp : plain_digest(x->ctx, x, viewed);
}

static uint64_t list_digest(ag_list tensors, bool viewed) {
    uint64_t digest = 0;
    for (int k = 0; k < tensors.count; k++)
        digest = ag_hash_word(digest, (int64_t)tensor_digest(tensors.at[k], viewed));
    return digest;
}

uint64_t ag_digest(ag_list tensors) { return list_digest(tensors, false); }

uint32_t ag_stamp_of(const ag_step *step) {
    const ag_op *op = step->op;
    step->ctx->watched->ordered |= op->ordered;
    uint64_t digest = ag_hash_words(list_digest(step->in, op->view), step->attr);
    /* What a user's C code gives is put in from C, and so is left to count by its contents. */
    if (op->impure && !step->ctx->recorder) return 0;
    digest = ag_hash_words(digest, AG_INTS((intptr_t)op->name, op->order, step->type->dtype));
    return (uint32_t)ag_hash_words(digest, (ag_ints){step->type->shape, step->type->rank}) | 1;
}
