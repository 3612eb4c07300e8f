/** @file
 * Contexts: who owns memory, and where errors are kept.
 */
#ifndef AMBIGRAD_CONTEXT_H
#define AMBIGRAD_CONTEXT_H

#include "types.h"

/** A source of memory. It must be thread-safe if its tensors or functions are shared. */
typedef struct {
    /** Gives `bytes` (a multiple of 64) aligned to 64, or NULL. */
    void *(*allocate)(size_t bytes, void *user);
    void (*release)(void *memory, size_t bytes, void *user);
    void *user;
} ag_allocator;

/** Settings of a context. A field that is zero takes its default. */
typedef struct {
    ag_allocator allocator; /**< default: the C library's */
    size_t pool_bytes;      /**< the most freed memory kept for reuse; default: 2 GiB */
} ag_options;

/** Makes a context, which the caller frees with ag_ctx_free(). `options` may be NULL.
 * Returns NULL if there is no memory, or if the allocator has only one of its two functions. */
AG_API ag_ctx *ag_ctx_new(const ag_options *options);

/** Frees a context and all that it owns. NULL is ignored. */
AG_API void ag_ctx_free(ag_ctx *ctx);

/** The kind of the first error, or AG_OK. A NULL context gives AG_ERROR_MEMORY. */
AG_API ag_code ag_status(const ag_ctx *ctx);

/** The first error in words, or "". The text is the context's, and changes with its error.
 * It outlasts an error that ag_call_arrays() has cleared. */
AG_API const char *ag_message(const ag_ctx *ctx);

/** Forgets the error, so that the context works again. Cannot fail. */
AG_API void ag_clear_error(ag_ctx *ctx);

/** Records AG_ERROR_EXTERNAL with a copy of `message`, for a callback that cannot go on.
 * Returns NULL, so that a body can end with `return ag_fail(...)`. */
AG_API ag_tensor *ag_fail(ag_ctx *ctx, const char *message);

/** A point in the order in which a context made things. Its fields are private. */
typedef struct {
    ag_ctx *ctx;
    size_t height;
    uint64_t serial;
} ag_mark;

/** Marks the present. A mark stays valid until an earlier one is collected. If there is no memory
 * for it, that is the context's error, and collecting the mark does nothing. */
AG_API ag_mark ag_mark_now(ag_ctx *ctx);

/** Frees the tensors, functions and tapes made since `mark`, except the tensors in `keep`.
 * Works while the context holds an error. Fails if the mark is no longer valid, or if it was made
 * outside the function that is now running. */
AG_API ag_code ag_collect(ag_mark mark, ag_list keep);

/** A context's use of memory. */
typedef struct {
    size_t live_bytes;    /**< in use now */
    size_t peak_bytes;    /**< the most in use since ag_reset_peak() */
    size_t pooled_bytes;  /**< freed, and kept for reuse */
    uint64_t allocations; /**< calls of the allocator so far */
} ag_usage;

/** Reads the use of memory. Cannot fail; a NULL context gives zeros. */
AG_API ag_usage ag_memory(const ag_ctx *ctx);

/** Lowers `peak_bytes` to `live_bytes`. Cannot fail. */
AG_API void ag_reset_peak(ag_ctx *ctx);

/** The instruction set in use, as static text: "avx512", "avx2" or "portable". The environment
 * variable AG_ISA, set to one of those, lowers the choice that is made at load. */
AG_API const char *ag_instruction_set(void);

#endif
