/* The last layer of a speech recogniser and its loss, connectionist temporal classification: a
 * recursion over frames, in logarithms. Class 0 is the blank. */
#include "networks.h"

enum {
    FRAMES = 400,
    BATCH = 32,
    FEATURES = 64,
    CLASSES = 48,
    LENGTH = 80,
    STATES = 2 * LENGTH + 1
};
/* The logarithm of a probability of 0. */
static const double never = -1e30;

/* Moves each row of states on by some places. */
static ag_tensor *shifted(ag_tensor *alpha, int64_t places) {
    ag_tensor *none = ag_full(ag_context_of(alpha), AG_F32, AG_SHAPE(BATCH, places), never);
    return ag_cat(AG_LIST(none, ag_narrow(alpha, 1, 0, STATES - places)), 1);
}

/* (alpha; each state's emission; whether a state may skip a blank) -> the next alpha */
static ag_tensor *next_frame(ag_list in, void *user) {
    (void)user;
    ag_tensor *stay = in.at[0], *emission = in.at[1];
    ag_tensor *move = shifted(stay, 1), *skip = ag_where(in.at[2], shifted(stay, 2), never);
    return AG_MATH(logaddexp(logaddexp(stay, move), skip) + emission, stay, move, skip, emission);
}

static ag_tensor *loss(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *labels = ag_get(in, "labels");
    ag_ctx *ctx = ag_context_of(labels);
    ag_tensor *logs = ag_log_softmax(dense(in, "model.classes", ag_get(in, "model.frames")), -1);

    /* The states are the labels, with a blank before each and after the last. */
    ag_tensor *states = ag_stack(AG_LIST(ag_zeros_like(labels), labels), 2);
    states = ag_pad(ag_reshape(states, AG_SHAPE(BATCH, -1)), 1, 0, 1);
    ag_tensor *may_skip = ag_ne(states, ag_pad(ag_narrow(states, 1, 0, STATES - 2), 1, 2, 0));
    ag_tensor *emissions =
        ag_gather(logs, ag_broadcast_to(states, AG_SHAPE(FRAMES, BATCH, STATES)), 2);

    ag_tensor *place = ag_arange(ctx, AG_I64, 0, STATES, 1);
    ag_tensor *first = AG_MATH(place < 2 ? emissions[0] : never, place, emissions, never);
    ag_fn *run =
        ag_scan(ag_function(ctx, next_frame, NULL), (ag_scan_options){.carried = 1, .scanned = 1});
    ag_tensor *last = ag_eval(run, AG_LIST(first, AG_MATH(emissions [1:], emissions), may_skip));
    ag_tensor *ends = ag_narrow(last, 1, STATES - 2, 2);
    return AG_MATH(-mean(logsumexp(ends, 1)), ends);
}

ag_fn *ctc(network *n) {
    add_dense(n, "model.classes", FEATURES, CLASSES);
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(FRAMES, BATCH, FEATURES)), "model.frames");
    ag_put(n->inputs, ag_add(draw_integers(n, CLASSES - 1, AG_SHAPE(BATCH, LENGTH)), 1), "labels");
    return gradient_of(n, loss, "model.");
}
