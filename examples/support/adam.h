/* Adam, written in ops. */
#ifndef EXAMPLES_ADAM_H
#define EXAMPLES_ADAM_H

#include <ambigrad/ambigrad.h>

#include <math.h>

enum { MOST_WEIGHTS = 8 };

typedef struct {
    int count, steps;
    ag_tensor *weight[MOST_WEIGHTS], *mean[MOST_WEIGHTS], *square[MOST_WEIGHTS];
} adam;

static inline adam adam_for(ag_list weights) {
    adam a = {.count = weights.count};
    for (int k = 0; k < a.count; k++) {
        a.weight[k] = weights.at[k];
        a.mean[k] = ag_zeros_like(weights.at[k]);
        a.square[k] = ag_zeros_like(weights.at[k]);
    }
    return a;
}

/* Calls `f`, which gives the loss and a gradient for each weight, and updates the weights in place.
 * Returns the loss. */
static inline double adam_step(adam *a, ag_fn *f, ag_list in, double rate) {
    ag_mark mark = ag_mark_now(ag_context_of(a->weight[0]));
    ag_tensor *out[1 + MOST_WEIGHTS] = {0};
    ag_call(f, in, (ag_slots){out, 1 + a->count});
    a->steps++;
    rate *= sqrt(1 - pow(0.999, a->steps)) / (1 - pow(0.9, a->steps));
    for (int k = 0; k < a->count; k++) {
        ag_tensor *g = out[1 + k], *m = a->mean[k], *s = a->square[k], *w = a->weight[k];
        ag_write(m, ag_add(ag_mul(0.9, m), ag_mul(0.1, g)));
        ag_write(s, ag_add(ag_mul(0.999, s), ag_mul(0.001, ag_square(g))));
        ag_write(w, ag_sub(w, ag_div(ag_mul(rate, m), ag_add(ag_sqrt(s), 1e-8))));
    }
    double loss = ag_item(out[0]);
    ag_collect(mark, AG_EMPTY);
    return loss;
}

static inline void show_progress(int step, int steps, double loss) {
    if (step == 1 || step % (steps / 10) == 0) {
        printf("step %4d of %d   loss %.3e\n", step, steps, loss);
        fflush(stdout);
    }
}

#endif
