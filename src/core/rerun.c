/* First and second runs of a step that calls back. */
#include "core/rerun.h"

#include "core/level.h"

static uint64_t digest_of(const ag_step *step, ag_tensor *const *out, bool just_dispatched) {
    ag_ctx *ctx = step->ctx;
    if (just_dispatched && !step->op->digest) return ag_digest((ag_list){out, step->outputs});
    size_t height = ctx->height;
    int trial = ag_trial_begin(ctx);
    AG_TEMPORARY(ctx, ag_tensor *, again, step->outputs);
    uint64_t digest = step->op->digest                    ? step->op->digest(step, out)
                      : again && ag_dispatch(step, again) ? digest_of(step, again, true)
                                                          : 0;
    ag_trial_end(ctx, trial);
    ag_unwind(ctx, height, AG_EMPTY);
    return digest;
}

ag_watched_run *ag_first_run(const ag_step *step, ag_tensor **out, bool dispatch) {
    ag_watched_run *run = ag_watch_begin(step->ctx);
    if (run) run->takes_rules = !step->op->digest;
    if (dispatch) ag_dispatch(step, out);
    if (run && !step->ctx->status) run->digest = digest_of(step, out, dispatch);
    if (run) run->digest += run->rules;
    ag_watch_end(step->ctx, run);
    return run;
}

static ag_watched_run *next_taking_rules(ag_watched_run *run) {
    while (run && !run->takes_rules && !run->of_rule) run = run->outer;
    return run && run->takes_rules ? run : NULL;
}

void ag_report_rule(const ag_step *step, ag_tensor *const *out) {
    ag_ctx *ctx = step->ctx;
    ag_watched_run *run = next_taking_rules(ctx->watched);
    ag_watched_run *own = run && !ctx->status ? ag_watch_begin(ctx) : NULL;
    if (!own) return;
    own->of_rule = true;
    uint64_t digest = digest_of(step, out, true);
    ag_watch_end(ctx, own);
    for (; run; run = next_taking_rules(run->outer)) run->rules += digest;
}

static ag_level *ended_duals(ag_list in) {
    for (int k = 0; k < in.count; k++)
        for (const ag_tensor *x = in.at[k]; x && x->level; x = x->value)
            if (x->partner && x->level->ended) return x->level;
    return NULL;
}

void ag_refuse_rerun(const ag_step *step) {
    ag_step_error(step, AG_ERROR_STATE, AG_EMPTY,
                  "a second run of the function does not repeat the first; it must be "
                  "deterministic, and what it captures or reaches through `user` must not change "
                  "before its derivative is taken");
}

bool ag_check_repeats(const ag_step *step, ag_tensor *const *out, const ag_watched_run *first) {
    ag_ctx *ctx = step->ctx;
    if (ctx->status) return false;
    /* Duals that have ended since the first run are open again meanwhile, as they were then. */
    ag_level *duals = ended_duals(step->in);
    if (duals) {
        duals->ended = false;
        ag_check_repeats(step, out, first);
        duals->ended = true;
        return !ctx->status;
    }
    size_t height = ctx->height;
    /* A plan may be made of a derivative whose first run was eager. The second is then so too. */
    ag_level *paused = first->recorded ? NULL : ag_pause_recording(ctx);
    const ag_watched_run *second = ag_first_run(step, (ag_tensor **)out, false);
    if (paused) ag_resume_recording(ctx, paused);
    if (second && second->digest != first->digest) ag_refuse_rerun(step);
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}
