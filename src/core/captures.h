/* What a user's function reads besides its inputs. An op that runs such a function, or its rules,
 * at a later time has both runs watched, and fails if the later one reads something that has
 * changed since the first. */
#ifndef AG_CORE_CAPTURES_H
#define AG_CORE_CAPTURES_H

#include "core/op.h"

/* A block, which keeps the captured tensors alive. Once ended it never changes. */
struct ag_captures {
    ag_captures *outer;       /* the run that was being watched before */
    const ag_captures *first; /* the run to compare with, or NULL */
    const ag_step *step;
    uint64_t epoch; /* of the pool; younger blocks are the run's own */
    struct ag_captured *table;
    size_t size, used;
    uint64_t digest; /* from the op's hook */
    bool ordered;    /* the run had an op that all ranks must make together */
};

/* Watches until ag_captures_end. Gives one reference, or NULL with an error. */
ag_captures *ag_captures_begin(const ag_step *step, const ag_captures *first);

/* Whether the context's pool has had this epoch since the run began. */
static inline bool ag_since_run(const ag_ctx *ctx, const ag_captures *run, uint64_t epoch) {
    return epoch - run->epoch <= ctx->pool.epoch - run->epoch;
}

/* Ignores NULL. */
void ag_captures_end(ag_captures *captures);

/* Tell all runs that are being watched of a plain tensor that is about to be read or written, of a
 * step on plain tensors, and of the memory that a plan captures. */
void ag_captures_note(ag_tensor *plain);
void ag_captures_note_write(ag_tensor *plain);
void ag_captures_note_step(const ag_step *step);
void ag_captures_note_memory(ag_ctx *ctx, void *memory);

/* Whether one of `tensors`, or what it wraps, views `memory`. Entries may be NULL. */
bool ag_views_memory(ag_list tensors, const void *memory);

#endif
