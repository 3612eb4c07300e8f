/* AdamW with clipping. The gradient and the update are one compiled step, and all that the step
 * changes is in one dictionary, which is therefore a whole checkpoint:
 *
 *     model.NAME    the parameters
 *     mean.NAME     running means of their gradients
 *     square.NAME   and of the squares of those
 *     step, loss    how many steps are done, and the loss of the last */
#ifndef EXAMPLES_ADAMW_H
#define EXAMPLES_ADAMW_H

#include <ambigrad/ambigrad.h>

/* `seed` is new in each step, so that the loss can draw its batch. */
typedef ag_tensor *loss_function(ag_dict *model, ag_tensor *seed, void *user);

typedef struct {
    loss_function *loss;
    void *user;
    int steps; /* over which the rate falls to 0 */
    double rate, decay;
    double clip; /* the largest norm of a gradient */
    ag_dict *state;
} trainer;

static inline ag_dict *first_state(ag_ctx *ctx, ag_dict *model) {
    ag_dict *state = ag_dict_new(ctx);
    ag_list parameters = ag_dict_list(model);
    for (int k = 0; k < parameters.count; k++) {
        const char *name = ag_dict_name(model, k);
        ag_put(state, parameters.at[k], "model.%s", name);
        ag_put(state, ag_zeros_like(parameters.at[k]), "mean.%s", name);
        ag_put(state, ag_zeros_like(parameters.at[k]), "square.%s", name);
    }
    ag_put(state, ag_zeros(ctx, AG_I64, AG_SCALAR), "step");
    ag_put(state, ag_zeros(ctx, AG_F64, AG_SCALAR), "loss");
    return state;
}

static inline ag_tensor *loss_of_state(ag_list in, void *user) {
    const trainer *t = user;
    ag_dict *state = ag_dict_like(t->state, in);
    return t->loss(ag_dict_part(state, "model."), ag_get(state, "step"), t->user);
}

/* What scales the gradients down to the norm `most`, if they are larger. */
static inline ag_tensor *clipping(ag_ctx *ctx, ag_list gradients, double most) {
    ag_tensor *total = ag_number(ctx, 0);
    for (int k = 0; k < gradients.count; k++)
        total = ag_add(total, ag_sum(ag_square(gradients.at[k]), AG_ALL_AXES));
    return ag_minimum(1, ag_mul(most, ag_rsqrt(total)));
}

static inline void adamw_step(ag_list in, ag_tensor **out, void *user) {
    const double keep_mean = 0.9, keep_square = 0.999;
    trainer *t = user;
    ag_ctx *ctx = ag_context_of(in.at[0]);
    ag_dict *state = ag_dict_like(t->state, in);
    ag_fn *f = ag_value_and_grad(ag_function(ctx, loss_of_state, t), ag_dict_wrt(state, "model."));
    ag_tensor *loss[1] = {NULL}, *before = ag_get(state, "step"), *step = ag_add(before, 1);
    ag_dict *gradient = ag_dict_call(f, in, AG_OUT(loss), ag_dict_part(state, "model."));
    ag_list gradients = ag_dict_list(gradient);
    ag_tensor *clip = clipping(ctx, gradients, t->clip);
    ag_tensor *rate = ag_mul(t->rate, ag_sub(1, ag_div(before, t->steps)));
    /* The means start at 0, and are too small by these factors. */
    ag_tensor *mean_bias = ag_sub(1, ag_pow(keep_mean, step)),
              *square_bias = ag_sub(1, ag_pow(keep_square, step));
    for (int k = 0; k < gradients.count; k++) {
        const char *name = ag_dict_name(gradient, k);
        ag_tensor *g = ag_mul(clip, gradients.at[k]), *w = ag_get(state, "model.%s", name);
        ag_tensor *m = ag_get(state, "mean.%s", name), *s = ag_get(state, "square.%s", name);
        m = ag_add(ag_mul(keep_mean, m), ag_mul(1 - keep_mean, g));
        s = ag_add(ag_mul(keep_square, s), ag_mul(1 - keep_square, ag_square(g)));
        ag_tensor *move =
            ag_div(ag_div(m, mean_bias), ag_add(ag_sqrt(ag_div(s, square_bias)), 1e-8));
        ag_put(state, ag_sub(w, ag_mul(rate, ag_add(move, ag_mul(t->decay, w)))), "model.%s", name);
        ag_put(state, m, "mean.%s", name);
        ag_put(state, s, "square.%s", name);
    }
    ag_put(state, step, "step");
    ag_put(state, ag_cast(loss[0], AG_F64), "loss");
    ag_dict_return(state, out, in.count);
}

/* Runs the steps up to `last`, and ten times in all shows the loss. If there is a `checkpoint`, it
 * saves the state there each time, and at the end. */
static inline void train(ag_ctx *ctx, trainer *t, int last, const char *checkpoint) {
    ag_fn *step = ag_compile(ag_function_n(ctx, adamw_step, ag_dict_list(t->state).count, t));
    for (double done = ag_item(ag_get(t->state, "step")); done < last;) {
        ag_call(step, ag_dict_list(t->state), ag_dict_slots(t->state));
        done = ag_item(ag_get(t->state, "step"));
        if (ag_status(ctx) || (done < last && (int)done % ((t->steps + 9) / 10))) continue;
        printf("step %4.0f of %d   loss %.3e\n", done, t->steps, ag_item(ag_get(t->state, "loss")));
        fflush(stdout);
        if (checkpoint) ag_save_safetensors(checkpoint, t->state);
    }
}

#endif
