/* A rank that has failed skips the rest of its work, and cannot know which message the others wait
 * for. So each message, and the end of the call, starts with a roll call of a fixed size. A failed
 * rank answers one, wherever the others are, and all stop there. */
#include "interop/collective.h"

#include "backend/interpret/map.h"
#include "core/evaluate.h"
#include "core/function.h"
#include "core/spans.h"

#include <ambigrad/ranks.h>

#define OP "call_on_ranks"
#define END_OF_CALL (-1)

typedef struct {
    ag_ranks ranks;
    bool stopped; /* every rank knows of a failure, so none sends any more */
} session;

/* It is not part of a step, so that one plan serves any set of ranks. */
static _Thread_local session *running;

__attribute__((cold)) static bool stop(session *s, ag_ctx *ctx, ag_code code, const char *why) {
    s->stopped = true;
    return ctx && ag_error(ctx, code, OP, AG_EMPTY, "%s", why);
}

/* The other ranks add zeros to the failed one's code and text. */
static bool share_error(session *s, ag_ctx *ctx, int failed) {
    enum { WORDS = 1 + AG_MESSAGE_BYTES / 8 };
    int64_t word[WORDS] = {0};
    char *text = (char *)(word + 1);
    if (s->ranks.rank == failed) {
        word[0] = ag_status(ctx);
        snprintf(text, AG_MESSAGE_BYTES, "rank %d failed: %.600s", failed, ag_message(ctx));
    }
    const char *why = s->ranks.sum(word, WORDS, AG_I64, s->ranks.user);
    return stop(s, ctx, why ? AG_ERROR_EXTERNAL : (ag_code)word[0], why ? why : text);
}

/* Whether all ranks are well, and have the same `next`. */
static bool roll_call(session *s, ag_ctx *ctx, int64_t next) {
    if (s->stopped) return stop(s, ctx, AG_ERROR_STATE, "the ranks have stopped after an error");
    int64_t word[] = {ag_status(ctx) ? s->ranks.rank : -1, next, -next};
    const char *why = s->ranks.largest(word, 3, s->ranks.user);
    if (why) return stop(s, ctx, AG_ERROR_EXTERNAL, why);
    if (word[0] >= 0) return share_error(s, ctx, (int)word[0]);
    return word[1] == -word[2] ||
           stop(s, ctx, AG_ERROR_SHAPE,
                "the ranks disagree about the number, size or type of their sums; all must call "
                "one function, with results and shared inputs of the same shapes and types");
}

bool ag_sum_on_ranks(ag_ctx *ctx, const ag_array *x) {
    session *s = running;
    if (!s)
        return ag_error(ctx, AG_ERROR_STATE, "sum_over_ranks", AG_EMPTY,
                        "call it through ag_mpi_call or ag_call_on_ranks");
    int64_t count = ag_elements(x->type);
    if (!roll_call(s, ctx, count * AG_DTYPE_COUNT + x->dtype)) return false;
    const char *why = s->ranks.sum(x->data, count, x->dtype, s->ranks.user);
    return !why || stop(s, ctx, AG_ERROR_EXTERNAL, why);
}

static void release_copies(ag_ctx *ctx, void *block) {
    ag_slots *copies = block;
    for (int k = 0; k < copies->count; k++) ag_release(ctx, copies->at[k]);
}

/* A call may succeed here and fail on another rank, so the slots that overlap inputs are copied
 * first. Gives a block with one reference and an entry for each slot, or NULL with an error. */
static ag_slots *back_up(ag_ctx *ctx, ag_list in, ag_slots out) {
    int count = out.at && out.count > 0 ? out.count : 0;
    ag_slots *copies =
        ag_block_zeroed(ctx, sizeof *copies + (size_t)count * sizeof(ag_tensor *), release_copies);
    if (!copies) return NULL;
    *copies = (ag_slots){(ag_tensor **)(copies + 1), count};
    size_t height = ctx->height;
    ag_span_set inputs;
    ag_list_spans(ctx, &inputs, in);
    for (int k = 0; k < count; k++) {
        if (!ag_slot_is_given(out.at[k]) || out.at[k]->ctx != ctx) continue;
        ag_tensor *slot = ag_current(out.at[k]);
        if (ag_is_writable(slot) && ag_meets_spans(&inputs, ag_span_of(slot)))
            copies->at[k] = ag_retain(ag_dense_copy(slot));
    }
    ag_free_spans(ctx, &inputs);
    ag_unwind(ctx, height, AG_EMPTY);
    return copies;
}

static void restore(const ag_slots *copies, ag_slots out) {
    for (int k = 0; copies && k < copies->count; k++) {
        if (!copies->at[k]) continue;
        ag_copy_array(&copies->at[k]->array, &ag_current(out.at[k])->array);
        ag_note_write(ag_current(out.at[k]));
    }
}

ag_code ag_call_on_ranks(ag_ctx *ctx, ag_ranks ranks, ag_fn *f, ag_list in, ag_slots out) {
    AG_HOLD_OR_RETURN(ctx, AG_ERROR_STATE);
    session s = {ranks, false}, *outer = running;
    if (!ranks.sum || !ranks.largest || ranks.rank < 0)
        stop(&s, ctx, AG_ERROR_ARGUMENT, "a callback is NULL, or the rank is negative");
    const ag_ctx *used = ag_context_of_first(in);
    if (ctx && used && used != ctx)
        ag_error(ctx, AG_ERROR_ARGUMENT, OP, AG_EMPTY, "the inputs belong to another context");

    ag_slots *copies = ag_usable(ctx) ? back_up(ctx, in, out) : NULL;
    running = &s;
    if (ag_usable(ctx) && ag_call(f, in, out))
        ag_error(ctx, AG_ERROR_ARGUMENT, OP, AG_EMPTY, "the function or its inputs are unusable");
    running = outer;

    roll_call(&s, ctx, END_OF_CALL);
    if (ctx && ctx->status) ag_spoil_slots(ctx, in, out), restore(copies, out);
    ag_release(ctx, copies);
    return ag_status(ctx);
}
