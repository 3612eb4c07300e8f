/* The C data behind `user`, where its size is known, and how a compiled function follows it.
 *
 * A body in ops runs only while it is recorded, so its plan holds for the bytes that it saw. The
 * plan keeps a copy of them, and a call that finds other bytes records again. C code on raw memory
 * runs in each call. If the recording changed its data between two calls of it, as a loop over
 * terms does, the plan gives each of them a copy with the bytes that it had. */
#ifndef AG_CORE_USER_DATA_H
#define AG_CORE_USER_DATA_H

#include "core/context.h"

/* A block: the bytes at one call in a recording, and after them those that the recording left. */
typedef struct ag_user_state {
    struct ag_user_state *next; /* a reference, until the recording ends */
    const void *data;
    size_t bytes;
    uint64_t digest; /* of what the recording had written there by then */
    bool differs;    /* the two are not the same */
    char copies[];
} ag_user_state;

typedef struct {
    void *data;
    size_t bytes;         /* 0 if unknown */
    ag_user_state *state; /* a reference, in the copy of a function that a plan calls */
} ag_user;

/* A block: bytes as the last recording left them. Plans that depend on the same bytes share it, so
 * that scratch which one recording writes does not outdate the others. */
typedef struct {
    const char *data;
    size_t bytes;
    _Atomic uint64_t rewrites; /* counts the recordings that changed them */
    char copy[];
} ag_known_bytes;

/* A block, which holds references to the bytes and to the next. */
typedef struct ag_dependency {
    struct ag_dependency *next;
    ag_known_bytes *known;
    uint64_t rewrites; /* before the plan's own recording */
    bool wrapped;      /* the bytes are wrapped memory, not data behind `user` */
} ag_dependency;

/* What the recording of a compiled function meets. */
struct ag_user_log {
    ag_user_log *outer;
    uint32_t epoch; /* the pool's, before it began */
    bool needed;    /* something has run that a plan will not run again */
    ag_dependency *dependencies;
    ag_user_state *states;
};

/* The second gives a reference to what the plan depends on, which is NULL if nothing. */
void ag_user_log_begin(ag_ctx *ctx, ag_user_log *log);
ag_dependency *ag_user_log_end(ag_ctx *ctx, ag_user_log *log);

/* Each needs a log. A body of the function `f` is about to run. A recording makes a decision by the
 * contents of wrapped memory. C code is called: gives a reference to its state, or NULL. */
void ag_log_body(ag_ctx *ctx, const void *f, ag_user user);
void ag_log_wrapped(ag_ctx *ctx, const void *data, size_t bytes);
ag_user_state *ag_log_call(ag_ctx *ctx, ag_user user);

/* Takes what has been written there since for scratch, which outdates no plan. */
bool ag_accept_scratch(ag_known_bytes *known);

/* For an attribute of a call of C code, which makes its state a part of the call's digest. */
static inline int64_t ag_state_word(ag_user user) {
    return user.state ? (int64_t)user.state->digest : 0;
}

/* Around a call of C code. The first gives what to pass as `user`: the data itself, or a copy with
 * the bytes that it had in the recording. Check the context's status after it. The second copies
 * back what the code has written to other bytes. */
void *ag_lend_user_data(ag_ctx *ctx, ag_user user);
void ag_return_user_data(ag_ctx *ctx, ag_user user, void *lent);

#endif
