#include "core/digest.h"

#include "backend/interpret/map.h"
#include "core/key.h"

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

static uint64_t tensor_digest(const ag_tensor *x) {
    if (!x) return 0;
    if (!x->level) return ag_array_digest(x->ctx, &x->array);
    const ag_level_kind *kind = x->level->kind;
    return kind->digest ? kind->digest(x) : kind->hides_value ? 0 : tensor_digest(x->value);
}

uint64_t ag_digest(ag_list tensors) {
    uint64_t digest = 0;
    for (int k = 0; k < tensors.count; k++)
        digest = ag_hash_word(digest, (int64_t)tensor_digest(tensors.at[k]));
    return digest;
}

/* The op of a user's own code may be made anew for each run, so its address tells nothing. */
uint64_t ag_step_digest(const ag_step *step) {
    uint64_t name = bytes_digest(step->op->name, strlen(step->op->name));
    uint64_t digest = ag_hash_words(ag_hash_word(name, (int64_t)ag_digest(step->in)), step->attr);
    return ag_hash_words(digest, (ag_ints){step->type->shape, step->type->rank});
}
