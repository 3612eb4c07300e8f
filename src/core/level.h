/* A level is an active transform: duals, a tape, a vmap or a recording. A tensor that it tracks
 * wraps only tensors of lower levels, so no two perturbations can be confused.
 *
 * A new level is higher than all before it. An op goes to the highest level among its inputs
 * (dispatch.c), which unwraps them, applies the op to what they hold, and wraps the result.
 *
 * Take a gradient inside ag_compile. The recording is level 1, and x is its placeholder. The tape
 * is level 2, and wraps x. ag_sin on that wrapper goes to the tape, the highest level, which notes
 * the step and dispatches sin on x. That goes to the recording, which adds a vertex to its graph
 * and gives a new placeholder for the tape to wrap. Without the recording, x would be plain and the
 * kernel would run. */
#ifndef AG_CORE_LEVEL_H
#define AG_CORE_LEVEL_H

#include "core/digest.h"

typedef struct {
    const char *name;
    bool hides_value; /* a wrapper does not stand for one value, so it cannot outlive the level */
    /* It keeps its steps for kernels to run later, as a recording does. While it is open it is the
     * context's `recorder`, and also takes the steps on plain operands that cannot be computed at
     * once. */
    bool defers;
    /* Handles a step in which this level is the highest. No input is of a level that has ended. */
    void (*apply)(ag_level *level, const ag_step *step, ag_tensor **out);
    /* Optional: one of its wrappers is being freed. */
    void (*forget)(ag_level *level, ag_tensor *wrapper);
    /* Optional: frees what the level holds, when the scope that began it is collected. */
    void (*clear)(ag_level *level);
    /* C code reads a tensor now: a plain one if the level defers, and else, optionally, its own. */
    void (*notice)(ag_level *level, ag_tensor *plain);
    /* If it defers: gives the number of steps so far. Of those from number `from` on,
     * a plan will keep only what its results need, even if they have effects. */
    int (*drop_unused)(ag_level *level, int from);
} ag_level_kind;

struct ag_level {
    const ag_level_kind *kind;
    ag_ctx *ctx;
    uint64_t number;
    bool ended;
    bool collected; /* its scope is, though wrappers may keep this block alive */
};

/* A zeroed block of `bytes` that starts with a level above all others. It ends when `ended` is set
 * or, at the latest, when its scope is collected. */
void *ag_level_begin(ag_ctx *ctx, const ag_level_kind *kind, size_t bytes);

/* `x` without the wrappers of levels that have ended. */
static inline ag_tensor *ag_current(ag_tensor *x) {
    while (x->level && x->level->ended && !x->level->kind->hides_value) x = x->value;
    return x;
}

/* What `level` wraps in `x`, or `x` if it is not that level's. */
static inline ag_tensor *ag_unwrap(const ag_level *level, ag_tensor *x) {
    return x->level == level ? x->value : x;
}

/* `x` as a wrapper of `level` or a lower tensor. Fails if a higher level still tracks it. */
ag_tensor *ag_seen_by(const ag_level *level, const char *op, ag_tensor *x);

/* Fails unless the level is open, and `x` is floating and may be wrapped by it. */
ag_tensor *ag_trackable(const ag_level *level, const char *op, ag_tensor *x);

/* Fails unless `partner`, a tangent or cotangent as `role` says, has the type of `x`. */
bool ag_check_partner(const char *op, const char *role, ag_tensor *x, ag_tensor *partner);

/* Fails, for an op whose author has left out a hook that a level needs. */
static inline bool ag_lacks_hook(const ag_step *step, const char *hook) {
    return ag_error(step->ctx, AG_ERROR_DERIVATIVE, step->op->name, step->in,
                    "the op has no `%s` hook", hook);
}

static inline bool ag_may_give_floats(const ag_step *step) {
    return step->outputs > 1 || !step->type || ag_is_floating(step->type->dtype);
}

/* Whether a step can carry a derivative from an input to a result. An op with only a pullback
 * fails, since it would otherwise pass for a constant. */
static inline bool ag_has_derivative(const ag_step *step) {
    const ag_op *op = step->op;
    if (!op->push) return (op->pull || op->pull_sparse) && ag_lacks_hook(step, "push");
    return ag_may_give_floats(step);
}

/* The plain tensor that holds the value of `x`, for reading in C. Fails if there is none. */
ag_tensor *ag_plain_value(const char *op, ag_tensor *x);

/* For an op that reads a tensor without dispatch. `x` may be NULL or tracked. */
static inline void ag_note_use(ag_tensor *x) {
    if (x && x->ctx->watched && !x->level) ag_keep_if_captured(x);
}

/* Whether a tensor is plain, and views memory that the user may change at any time. */
static inline bool ag_is_live_memory(const ag_tensor *x) {
    return !x->level && x->count && ag_header_of(x->memory)->foreign &&
           !ag_header_of(x->memory)->constant;
}

/* Whether one of `tensors`, or what it wraps, views `memory`. Entries may be NULL. */
bool ag_views_memory(ag_list tensors, const void *memory);

/* `x` without the wrappers, down to the first that hides its value. */
static inline ag_tensor *ag_without_derivatives(ag_tensor *x) {
    while (x->level && !x->level->kind->hides_value) x = x->value;
    return x;
}

/* Whether ops run their kernels now, and not in some later call of a plan. */
static inline bool ag_runs_eagerly(const ag_ctx *ctx) { return !ctx->recorder; }

/* Whether a tensor may be written. If not, results may share their memory with anything. */
static inline bool ag_allows_writes(const ag_ctx *ctx) { return ag_runs_eagerly(ctx); }

/* Whether only kernels will see `x`, now or later, so that an op on it needs no rules. */
static inline bool ag_needs_no_rules(const ag_tensor *x) {
    return !x->level || x->level->kind->defers;
}

/* Whether a recording is under way that would take `x` for the same in every call. */
bool ag_would_be_frozen(const ag_tensor *x);

/* Between these two, ops run at once, and a recording that is under way sees nothing of them. */
static inline ag_level *ag_pause_recording(ag_ctx *ctx) {
    ag_level *paused = ctx->recorder;
    ctx->recorder = NULL;
    return paused;
}
static inline void ag_resume_recording(ag_ctx *ctx, ag_level *paused) { ctx->recorder = paused; }

/* A plan drops what is recorded between these two and is not used, even if it has effects. */
int ag_trial_begin(ag_ctx *ctx);
void ag_trial_end(ag_ctx *ctx, int begun);

/* Whether kernels can be called on these tensors directly. NULL entries are skipped. */
static inline bool ag_all_plain(const ag_ctx *ctx, ag_list tensors) {
    for (int k = 0; k < tensors.count; k++)
        if (tensors.at[k] && tensors.at[k]->level) return false;
    return !ctx->recorder;
}

#endif
