/* The loss of a stack of LSTM layers with diagonal weights, which predicts the next character. */
#include "job.h"

enum { MAIN, EXTRA, STATE, SEQUENCE };
enum { FORGET, INGATE, OUTGATE, CHANGE, GATES };

/* A plan unrolls the characters and layers. */
enum { MOST_CELLS = 1 << 18 };

/* Turns a layer's inputs [steps, bits] into its hidden states. `hidden` has room for each step. */
static ag_tensor *layer(ag_tensor *x, ag_tensor *parameters, ag_tensor *state, ag_tensor **hidden) {
    ag_tensor *weight[GATES], *bias[GATES];
    for (int gate = 0; gate < GATES; gate++) {
        weight[gate] = ag_at(ag_at(parameters, 0), gate);
        bias[gate] = ag_at(ag_at(parameters, 1), gate);
    }
    /* These two gates do not read the state. */
    ag_tensor *forget = ag_sigmoid(ag_add(ag_mul(x, weight[FORGET]), bias[FORGET]));
    ag_tensor *outgate = ag_sigmoid(ag_add(ag_mul(x, weight[OUTGATE]), bias[OUTGATE]));
    ag_tensor *h = ag_at(state, 0), *cell = ag_at(state, 1);
    int steps = (int)ag_size(x, 0);
    for (int t = 0; t < steps; t++) {
        ag_tensor *ingate = ag_sigmoid(ag_add(ag_mul(h, weight[INGATE]), bias[INGATE]));
        ag_tensor *change = ag_tanh(ag_add(ag_mul(h, weight[CHANGE]), bias[CHANGE]));
        cell = ag_add(ag_mul(cell, ag_at(forget, t)), ag_mul(ingate, change));
        h = hidden[t] = ag_mul(ag_at(outgate, t), ag_tanh(cell));
    }
    return ag_stack((ag_list){hidden, steps}, 0);
}

static ag_tensor *loss(ag_list in, void *hidden) {
    ag_tensor *extra = in.at[EXTRA], *sequence = in.at[SEQUENCE];
    int64_t bits = ag_size(sequence, 1);
    ag_tensor *parameters = ag_reshape(in.at[MAIN], AG_SHAPE(-1, 2, GATES, bits));
    ag_tensor *states = ag_reshape(in.at[STATE], AG_SHAPE(-1, 2, bits));
    ag_tensor *x = ag_mul(ag_slice(sequence, 0, 0, -1, 1), ag_at(extra, 0));
    for (int64_t k = 0; k < ag_size(states, 0); k++)
        x = layer(x, ag_at(parameters, k), ag_at(states, k), hidden);
    ag_tensor *y = ag_add(ag_mul(x, ag_at(extra, 1)), ag_at(extra, 2));
    /* The 2 is the eval's own. */
    ag_tensor *normaliser = ag_log(ag_add(ag_sum(ag_exp(y), AG_KEEP_AXES(1)), 2));
    ag_tensor *next = ag_slice(sequence, 0, 1, INT64_MAX, 1);
    return ag_mean(ag_mul(next, ag_sub(normaliser, y)), AG_ALL_AXES);
}

static json_object *joined_gradients(const job *j) {
    return tensor_json(ag_cat(
        AG_LIST(ag_reshape(j->out[MAIN], AG_SHAPE(-1)), ag_reshape(j->out[EXTRA], AG_SHAPE(-1))),
        0));
}

static void set_up(job *j) {
    int64_t text[] = {ANY, ANY};
    ag_tensor *sequence = read_tensor(j, "sequence", 2, text);
    if (text[0] < 2 || text[1] < 1) refuse(j, "\"sequence\" needs two characters, of some bits");
    int64_t rows[] = {ANY, text[1]};
    ag_tensor *state = read_tensor(j, "state", 2, rows);
    if (rows[0] < 2 || rows[0] % 2) refuse(j, "\"state\" needs two rows for each layer");
    if (rows[0] / 2 * text[0] > MOST_CELLS)
        refuse(j, "the layers times the characters are past %d", MOST_CELLS);
    ag_tensor *layers = read_tensor(j, "main_params", 2, (int64_t[]){rows[0], GATES * text[1]});
    ag_tensor *extra = read_tensor(j, "extra_params", 2, (int64_t[]){3, text[1]});
    ag_fn *f = ag_function(j->ctx, loss, take(j, text[0], sizeof(ag_tensor *)));
    if (wants_derivative(j)) {
        f = ag_grad(f, AG_WRT(MAIN, EXTRA));
        j->answer = joined_gradients;
    }
    run_as_plan(j, f, AG_LIST(layers, extra, state, sequence));
}

const eval lstm_eval = {"lstm", {"objective", "jacobian"}, set_up};
