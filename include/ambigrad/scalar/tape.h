/** @file
 * The scalar tape, apart from what depends on the type of its numbers (reverse.inc).
 */
#ifndef AMBIGRAD_SCALAR_TAPE_H
#define AMBIGRAD_SCALAR_TAPE_H

#include "../types.h"

/** How many taped types a program can have. The library's own are numbers 0 to 2. */
#define AG_TAPED_TYPES 8

/** A flat record of scalar code, for any taped type. Its fields are private.
 *
 * An entry is made only where two different tracked values meet, and holds their positions and
 * slopes. A scalar's slot is its position plus a `base` that differs for each recording, so one
 * comparison tells whether the scalar belongs to this one. */
typedef struct ag_scalar_tape {
    uint64_t base;
    size_t size, capacity;
    void *entries, *adjoints;
    size_t leading; /**< the watched values before the first other entry */
    size_t watched; /**< one past the last watched value */
    size_t swept;   /**< as `watched`, once a sweep has left gradients; else 0 */
} ag_scalar_tape;

/** Makes a tape, which the context owns. It keeps its memory from one recording to the next. */
AG_API ag_scalar_tape *ag_scalar_tape_new(ag_ctx *ctx);

/** Ends the recording without a sweep, on the thread that began it. Its scalars then act as their
 * values. Cannot fail; NULL and a tape that has ended are ignored. */
AG_API void ag_scalar_tape_end(ag_scalar_tape *tape);

/* What follows is for reverse.inc. */

#ifdef __cplusplus
AG_API
#else
extern AG_API
#endif
AG_THREAD_LOCAL_ ag_scalar_tape *ag_open_tapes_[AG_TAPED_TYPES];

/* With AVX-512, gcc 12 may load the place of a thread's variable into a mask register, in a way
 * that no linker takes for a static library. So the load is spelled out. */
static inline __attribute__((always_inline)) ag_scalar_tape *ag_open_tape_(int type) {
#if defined(__AVX512F__) && defined(__LP64__) && defined(__GLIBC__) && !defined(__clang__)
    ag_scalar_tape **open;
    __asm__("movq ag_open_tapes_@gottpoff(%%rip), %0\n\taddq %%fs:0, %0" : "=r"(open) : : "cc");
    return open[type];
#else
    return ag_open_tapes_[type];
#endif
}

/* The top bits of a slot, which keep it off the quick path of a recording. The first says that the
 * scale may be infinite, or an entry below it. The second says that it is an entry: then a scale of
 * 0 would hide that, and only an op for which 0 means "does not depend" clears both. */
#define AG_STEEP_SLOT_ ((uint64_t)1 << 63)
#define AG_STEEP_ENTRY_ ((uint64_t)1 << 62)
#define AG_BARE_SLOT_(slot) ((slot) & (AG_STEEP_ENTRY_ - 1))

/* The slot of a result that no tape could record. No recording has it, so one that meets it fails.
 */
#define AG_LOST_SLOT_ ((uint64_t)1)

AG_API void ag_scalar_tape_begin_(ag_scalar_tape *tape, int type, size_t number_bytes);
/* Makes room for an entry, or fails unless `tape` is the one open for `type`. */
AG_API bool ag_scalar_tape_grow_(ag_scalar_tape *tape, int type);
/* For a slot that is not of `tape`: true if its recording has ended. Otherwise it belongs to an
 * enclosing tape or another thread, which is an error of `tape`, if there is one. */
AG_API bool ag_scalar_tape_outlived_(ag_scalar_tape *tape, uint64_t slot);
/* Ends the recording, and zeroes the adjoints. */
AG_API ag_code ag_scalar_tape_turn_(ag_scalar_tape *tape, int type);
/* Records why there is no such gradient. */
AG_API void ag_scalar_tape_refuse_(ag_scalar_tape *tape);

#endif
