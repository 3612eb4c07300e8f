/* Counted, pooled blocks of memory: tensors, buffers, functions and levels are all blocks.
 * A block is known by the address of its contents, which follow its header. */
#ifndef AG_CORE_BLOCK_H
#define AG_CORE_BLOCK_H

#include "kernels/array.h"

#include <ambigrad/context.h>

#include <stdatomic.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define AG_HAS_ONE_THREAD __libc_single_threaded
#else
#define AG_HAS_ONE_THREAD false
#endif

/* Releases what a block refers to. `ctx` is whichever context dropped the last reference. */
typedef void ag_finalizer(ag_ctx *ctx, void *block);

/* What a block takes from its pool when it is made; see core/digest.h. */
typedef struct {
    uint32_t epoch; /* tells old blocks from new ones; it starts far from that of any other pool */
    uint32_t stamp; /* of the op that made it in a watched run, or 0 */
} ag_birth;

typedef struct ag_header {
    _Alignas(AG_ALIGNMENT) atomic_llong references;
    union {
        uint64_t version; /* in use: counts the writes into a tensor's memory */
        size_t scope;     /* in quarantine: the depth of the scope whose end put it there */
    };
    size_t bytes; /* header included */
    ag_finalizer *finalize;
    void (*release)(void *memory, size_t bytes, void *user);
    void *user;
    union {
        struct ag_header *next; /* in the pool, or in quarantine */
        ag_birth birth;         /* in use */
    };
    uint32_t slack; /* of `bytes`, those that were not asked for */
    uint16_t size_class : 13;
    uint16_t scratch : 1;    /* has been written in a watched run */
    uint16_t quarantine : 2; /* the ag_quarantine_kind that it is bound for */
    bool foreign;            /* wraps the user's memory */
    bool constant : 1;       /* is never written */
    bool read_only : 1;      /* is foreign, and only its owner may write it */
} ag_header;

/* Multiples of 64 bytes up to 1 KiB, then eight classes for each doubling. */
#define AG_SIZE_CLASSES (17 + 8 * 52)

/* The user may still have a pointer to a tensor, function or tape whose scope has ended. So its
 * block is not reused at once, but waits in quarantine, where ag_is_collected recognises it. It is
 * let out when that scope, or one around it, next ends: a loop then needs the blocks of just two
 * rounds, and an inner loop does not let out what an outer one has freed. */
typedef enum { AG_NO_QUARANTINE, AG_AFTER_COLLECT, AG_AFTER_BODY } ag_quarantine_kind;

/* The most blocks in one quarantine, half of which are always free for the latest scope. */
#define AG_QUARANTINE_BLOCKS 4096
/* The elements of a tensor have a block of their own if they are larger, and are reused at once. */
#define AG_MOST_INLINE_BYTES 512

typedef struct {
    ag_header *newest;
    size_t count, scope;
} ag_quarantine;

typedef struct {
    ag_allocator allocator;
    size_t limit;
    ag_usage usage;
    ag_birth birth;
    ag_quarantine quarantine[2]; /* after a collect, and after a body */
    ag_header *free[AG_SIZE_CLASSES];
} ag_pool;

extern const ag_allocator ag_default_allocator;

static inline ag_header *ag_header_of(const void *block) { return (ag_header *)block - 1; }

/* Whether `pool` has made the block since its epoch went past this one. */
static inline bool ag_born_after(const ag_pool *pool, uint32_t epoch, const void *block) {
    return ag_header_of(block)->birth.epoch - epoch - 1 < pool->birth.epoch - epoch;
}

/* Uninitialised contents with one reference, or NULL with an error. `finalize` may be NULL. */
void *ag_block_new(ag_ctx *ctx, size_t bytes, ag_finalizer *finalize);
void *ag_block_zeroed(ag_ctx *ctx, size_t bytes, ag_finalizer *finalize);

/* Makes `*block`, which may be NULL, hold at least `bytes`, keeping its contents. */
bool ag_block_grow(ag_ctx *ctx, void **block, size_t bytes);

static inline size_t ag_block_capacity(const void *block) {
    if (!block) return 0;
    return ag_header_of(block)->bytes - sizeof(ag_header) - ag_header_of(block)->slack;
}

void ag_block_destroy(ag_ctx *ctx, void *block);

/* A scope at this depth is ending: lets out what it, or a deeper one, put in quarantine before. */
void ag_renew_quarantine(ag_pool *pool, ag_quarantine_kind kind, size_t scope);

static inline bool ag_is_collected(const void *block) {
    return atomic_load_explicit(&ag_header_of(block)->references, memory_order_relaxed) < 0;
}

/* Gives all pooled memory back to the allocator. */
void ag_pool_drain(ag_pool *pool);

/* Returns the count from before. Locked instructions take a seventh of a tiny op's time, and a
 * process of one thread needs none. */
static inline long long ag_add_references(void *block, int more, memory_order order) {
    atomic_llong *count = &ag_header_of(block)->references;
    if (!AG_HAS_ONE_THREAD) return atomic_fetch_add_explicit(count, more, order);
    long long before = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, before + more, memory_order_relaxed);
    return before;
}

/* ag_retain and ag_release ignore NULL. */
static inline void *ag_retain(void *block) {
    if (block) ag_add_references(block, 1, memory_order_relaxed);
    return block;
}

static inline bool ag_is_unique(const void *block) {
    return atomic_load_explicit(&ag_header_of(block)->references, memory_order_acquire) == 1;
}

static inline void ag_release(ag_ctx *ctx, void *block) {
    if (block && (ag_is_unique(block) || ag_add_references(block, -1, memory_order_acq_rel) == 1))
        ag_block_destroy(ctx, block);
}

#endif
