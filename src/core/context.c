/* Makes and frees contexts, and implements their scopes on the stack of owned references. */
#include "core/error.h"
#include "core/key.h"

#include <string.h>

#define DEFAULT_POOL_BYTES ((size_t)2 << 30)
#define CONTEXT_BYTES ((size_t)ag_round_up(sizeof(ag_ctx), AG_ALIGNMENT))

ag_ctx *ag_ctx_new(const ag_options *options) {
    ag_options chosen = options ? *options : (ag_options){0};
    if (!chosen.allocator.allocate != !chosen.allocator.release) return NULL;
    if (!chosen.allocator.allocate) chosen.allocator = ag_default_allocator;
    ag_ctx *ctx = chosen.allocator.allocate(CONTEXT_BYTES, chosen.allocator.user);
    if (!ctx) return NULL;
    memset(ctx, 0, sizeof *ctx);
    ctx->pool.allocator = chosen.allocator;
    ctx->pool.birth.epoch = (uint32_t)ag_hash_word(0, (intptr_t)ctx);
    ctx->pool.limit = chosen.pool_bytes ? chosen.pool_bytes : DEFAULT_POOL_BYTES;
    return ctx;
}

static bool empty(ag_ctx *ctx) {
    AG_HOLD_OR_RETURN(ctx, false);
    ag_unwind(ctx, 0, AG_EMPTY);
    for (int k = 0; k < AG_CACHE_SLOTS; k++) ag_release(ctx, ctx->cache[k]);
    ag_release(ctx, ctx->workspace);
    ag_release(ctx, ctx->owned);
    ag_pool_drain(&ctx->pool);
    return true;
}

void ag_ctx_free(ag_ctx *ctx) {
    if (ctx && empty(ctx))
        ctx->pool.allocator.release(ctx, CONTEXT_BYTES, ctx->pool.allocator.user);
}

bool ag_reserve_owned(ag_ctx *ctx, size_t more) {
    if (ctx->height + more <= ctx->capacity) return true;
    void *owned = ctx->owned;
    if (!ag_block_grow(ctx, &owned, (ctx->height + more + 64) * sizeof(uintptr_t))) return false;
    ctx->owned = owned;
    ctx->capacity = ag_block_capacity(owned) / sizeof(uintptr_t);
    return true;
}

void *ag_scratch(ag_ctx *ctx, size_t bytes) {
    return ag_own(ctx, ag_block_zeroed(ctx, bytes, NULL));
}

ag_tensor **ag_extended_list(ag_ctx *ctx, ag_list first, int more) {
    ag_tensor **list = ag_scratch(ctx, sizeof *list * ((size_t)first.count + (size_t)more));
    for (int k = 0; list && k < first.count; k++) list[k] = first.at[k];
    return list;
}

static bool is_mark(uintptr_t entry) { return entry & 1; }
static uintptr_t mark_entry(uint64_t serial) { return 2 * serial + 1; }

bool ag_unwind(ag_ctx *ctx, size_t height, ag_list keep) {
    /* The list itself may be freed below, so it first moves to the top of the stack. */
    bool fits = ag_reserve_owned(ctx, (size_t)keep.count);
    size_t top = ctx->height, end = top;
    if (keep.count == 1 && top > height && ctx->owned[top - 1] == (uintptr_t)keep.at[0])
        top--, keep.count = 0; /* it is there already */
    for (int k = 0; fits && k < keep.count; k++)
        if (keep.at[k]) ctx->owned[end++] = (uintptr_t)ag_retain(keep.at[k]);
    for (size_t k = top; k > height; k--)
        if (!is_mark(ctx->owned[k - 1]))
            ag_release(ctx, (void *)ctx->owned[k - 1]); // NOLINT(performance-no-int-to-ptr)
    for (ctx->height = height; top < end; top++) ctx->owned[ctx->height++] = ctx->owned[top];
    return fits;
}

void ag_quarantine_scope(ag_ctx *ctx, size_t height, ag_quarantine_kind kind, size_t depth) {
    ag_renew_quarantine(&ctx->pool, kind, depth);
    if (ctx->height - height > AG_QUARANTINE_BLOCKS / 2)
        height = ctx->height - AG_QUARANTINE_BLOCKS / 2;
    for (const uintptr_t *entry = ctx->owned + height, *end = ctx->owned + ctx->height; entry < end;
         entry++)
        if (!is_mark(*entry))
            ag_header_of((void *)*entry)->quarantine = kind; // NOLINT(performance-no-int-to-ptr)
}

ag_mark ag_mark_now(ag_ctx *ctx) {
    AG_HOLD_OR_RETURN(ctx, (ag_mark){.ctx = ctx});
    if (!ctx) return (ag_mark){0};
    /* Marks with nothing between them are one, so marking in a loop takes no memory. */
    if (ctx->height == ctx->floor || !is_mark(ctx->owned[ctx->height - 1])) {
        if (!ag_reserve_owned(ctx, 1)) return (ag_mark){.ctx = ctx};
        ctx->owned[ctx->height++] = mark_entry(++ctx->serial);
    }
    return (ag_mark){ctx, ctx->height, ctx->owned[ctx->height - 1] / 2};
}

static ag_code refuse_collect(ag_ctx *ctx, ag_code code, const char *why) {
    ag_error(ctx, code, "collect", AG_EMPTY, "%s", why);
    return ctx->status;
}

ag_code ag_collect(ag_mark mark, ag_list keep) {
    AG_HOLD_OR_RETURN(mark.ctx, AG_ERROR_STATE);
    ag_ctx *ctx = mark.ctx;
    if (!ctx || !mark.height) return ag_status(ctx);
    if (mark.height > ctx->height || ctx->owned[mark.height - 1] != mark_entry(mark.serial))
        return refuse_collect(ctx, AG_ERROR_STATE,
                              "the mark is gone, since an earlier one was collected");
    if (mark.height <= ctx->floor)
        return refuse_collect(ctx, AG_ERROR_STATE,
                              "the mark was made outside the function that is running");
    if (keep.count < 0 || (keep.count && !keep.at))
        return refuse_collect(ctx, AG_ERROR_ARGUMENT, "the list of tensors to keep is malformed");
    for (int k = 0; k < keep.count; k++) {
        if (keep.at[k] && keep.at[k]->ctx != ctx)
            return refuse_collect(ctx, AG_ERROR_ARGUMENT,
                                  "a tensor to keep belongs to another context");
        if (keep.at[k] && !ag_check_alive(ctx, "collect", "a tensor to keep", keep.at[k]))
            return ctx->status;
    }
    /* Without room nothing is freed, so that what was to be kept is not lost. */
    if (!ag_reserve_owned(ctx, (size_t)keep.count)) return ctx->status;
    ag_quarantine_scope(ctx, mark.height, AG_AFTER_COLLECT, mark.height);
    ag_unwind(ctx, mark.height, keep);
    return ctx->status;
}

ag_usage ag_memory(const ag_ctx *ctx) { return ctx ? ctx->pool.usage : (ag_usage){0}; }

void ag_reset_peak(ag_ctx *ctx) {
    if (ctx) ctx->pool.usage.peak_bytes = ctx->pool.usage.live_bytes;
}
