/* Implements the blocks of block.h: their size classes, the pool that reuses them, and the
 * quarantine of freed ones. */
#include "core/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* clang has this header only where its sanitizers are installed. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)0)
#endif

#define HUGE_PAGE ((size_t)2 << 20)
#define LARGEST_IN_QUARANTINE ((size_t)4 * AG_MOST_INLINE_BYTES)
#define LARGEST_BLOCK ((size_t)1 << 61)

static void *allocate(size_t bytes, void *user) {
    (void)user;
    void *memory;
    bool huge = bytes >= HUGE_PAGE;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : AG_ALIGNMENT, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

static void release(void *memory, size_t bytes, void *user) {
    (void)bytes, (void)user;
    free(memory);
}

const ag_allocator ag_default_allocator = {allocate, release, NULL};

/* Rounds `*bytes` up to the size of its class. */
static int size_class(size_t *bytes) {
    if (*bytes <= 1024) {
        *bytes = (*bytes + 63) & ~(size_t)63;
        return (int)(*bytes / 64);
    }
    int shift = 60 - __builtin_clzll(*bytes - 1);
    size_t eighths = ((*bytes - 1) >> shift) + 1;
    *bytes = eighths << shift;
    return 8 * (shift - 6) + (int)eighths;
}

static void give_back(ag_header *header) {
    ASAN_UNPOISON_MEMORY_REGION(header, header->bytes);
    AG_CALL_BACK(header->release(header, header->bytes, header->user));
}

static void add_to_pool(ag_pool *pool, ag_header *header) {
    header->next = pool->free[header->size_class];
    pool->free[header->size_class] = header;
    ASAN_POISON_MEMORY_REGION(header + 1, header->bytes - sizeof *header);
}

static bool quarantined(ag_pool *pool, ag_header *header) {
    if (!header->quarantine) return false;
    ag_quarantine *q = &pool->quarantine[header->quarantine - AG_AFTER_COLLECT];
    if (q->count == AG_QUARANTINE_BLOCKS || header->bytes > LARGEST_IN_QUARANTINE) return false;
    /* So far below zero that a stray ag_retain or ag_release changes nothing. */
    atomic_init(&header->references, INT64_MIN / 2);
    header->scope = q->scope;
    header->next = q->newest;
    q->newest = header;
    q->count++;
    return true;
}

void ag_renew_quarantine(ag_pool *pool, ag_quarantine_kind kind, size_t scope) {
    ag_quarantine q = pool->quarantine[kind - AG_AFTER_COLLECT];
    for (; q.count > AG_QUARANTINE_BLOCKS / 2 || (q.newest && q.newest->scope >= scope);
         q.count--) {
        ag_header *header = q.newest;
        q.newest = header->next;
        add_to_pool(pool, header);
    }
    q.scope = scope;
    pool->quarantine[kind - AG_AFTER_COLLECT] = q;
}

void ag_pool_drain(ag_pool *pool) {
    ag_renew_quarantine(pool, AG_AFTER_COLLECT, 0);
    ag_renew_quarantine(pool, AG_AFTER_BODY, 0);
    for (int k = 0; k < AG_SIZE_CLASSES; k++)
        while (pool->free[k]) {
            ag_header *header = pool->free[k];
            pool->free[k] = header->next;
            give_back(header);
        }
    pool->usage.pooled_bytes = 0;
}

static ag_header *from_allocator(ag_pool *pool, size_t bytes, int class) {
    ag_header *header;
    AG_CALL_BACK(header = pool->allocator.allocate(bytes, pool->allocator.user));
    pool->usage.allocations++;
    if (!header && pool->usage.pooled_bytes) {
        ag_pool_drain(pool);
        return from_allocator(pool, bytes, class);
    }
    if (header)
        *header = (ag_header){.bytes = bytes,
                              .size_class = (uint16_t) class,
                              .release = pool->allocator.release,
                              .user = pool->allocator.user};
    return header;
}

static void *out_of_memory(ag_ctx *ctx, size_t bytes) {
    return ag_error(ctx, AG_ERROR_MEMORY, "allocate", AG_EMPTY, "no memory for %zu bytes", bytes);
}

void *ag_block_new(ag_ctx *ctx, size_t bytes, ag_finalizer *finalize) {
    if (bytes > LARGEST_BLOCK) return out_of_memory(ctx, bytes);
    ag_pool *pool = &ctx->pool;
    size_t whole = bytes + sizeof(ag_header);
    int class = size_class(&whole);
    ag_header *header = pool->free[class];
    if (header) {
        /* After a long tape, the free blocks lie scattered and have left the cache. */
        __builtin_prefetch(pool->free[class] = header->next, 1);
        pool->usage.pooled_bytes -= whole;
        ASAN_UNPOISON_MEMORY_REGION(header, whole);
    } else {
        header = from_allocator(pool, whole, class);
        if (!header) return out_of_memory(ctx, bytes);
    }
    pool->usage.live_bytes += whole;
    if (pool->usage.live_bytes > pool->usage.peak_bytes)
        pool->usage.peak_bytes = pool->usage.live_bytes;
    atomic_init(&header->references, 1);
    header->finalize = finalize;
    header->slack = (uint32_t)ag_min64((int64_t)(whole - sizeof *header - bytes), UINT32_MAX);
    ASAN_POISON_MEMORY_REGION((char *)header + whole - header->slack, header->slack);
    header->birth = pool->birth;
    header->version = 0;
    header->quarantine = AG_NO_QUARANTINE;
    header->scratch = 0;
    header->foreign = header->constant = header->read_only = false;
    return header + 1;
}

void *ag_block_zeroed(ag_ctx *ctx, size_t bytes, ag_finalizer *finalize) {
    void *block = ag_block_new(ctx, bytes, finalize);
    return block ? memset(block, 0, bytes) : NULL;
}

bool ag_block_grow(ag_ctx *ctx, void **block, size_t bytes) {
    size_t capacity = ag_block_capacity(*block);
    if (*block && bytes <= capacity) return true;
    void *larger = ag_block_new(ctx, bytes > 2 * capacity ? bytes : 2 * capacity, NULL);
    if (!larger) return false;
    if (*block) memcpy(larger, *block, capacity);
    ag_release(ctx, *block);
    *block = larger;
    return true;
}

void ag_block_destroy(ag_ctx *ctx, void *block) {
    ag_header *header = ag_header_of(block);
    ag_pool *pool = &ctx->pool;
    if (header->finalize) header->finalize(ctx, block);
    /* A shared block may have been counted by another context, and come from its allocator. */
    size_t bytes = header->bytes;
    pool->usage.live_bytes -= bytes < pool->usage.live_bytes ? bytes : pool->usage.live_bytes;
    bool ours = header->release == pool->allocator.release && header->user == pool->allocator.user;
    if (!ours || pool->usage.pooled_bytes + bytes > pool->limit) {
        give_back(header);
        return;
    }
    pool->usage.pooled_bytes += bytes;
    if (!quarantined(pool, header)) add_to_pool(pool, header);
}
