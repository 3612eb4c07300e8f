/* A step of training a character GPT without dropout: the gradient, its clipping, and AdamW. */
#include "networks.h"

#include "support/compare.h"

enum { LAYERS = 4, WIDTH = 128, HEADS = 4, CONTEXT = 128, BATCH = 16, CHARACTERS = 128 };

static phrase part(int layer, const char *name) { return say("model.%d.%s", layer, name); }

static ag_tensor *norm(ag_dict *in, const char *name, ag_tensor *x) {
    ag_tensor *gain = ag_get(in, "%s.gain", name), *bias = ag_get(in, "%s.bias", name);
    return AG_MATH(layer_norm(x, 1e-5) * gain + bias, x, gain, bias);
}

/* The queries, keys or values, as [BATCH, HEADS, CONTEXT, WIDTH / HEADS]. */
static ag_tensor *heads(ag_tensor *all, int64_t which) {
    ag_tensor *x = ag_narrow(all, 2, which * WIDTH, WIDTH);
    return ag_transpose(ag_reshape(x, AG_SHAPE(BATCH, CONTEXT, HEADS, -1)), 1, 2);
}

static ag_tensor *loss(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *text = ag_get(in, "text");
    ag_tensor *seen = ag_reshape(ag_narrow(text, 1, 0, CONTEXT), AG_SHAPE(-1));
    ag_tensor *next = ag_reshape(ag_narrow(text, 1, 1, CONTEXT), AG_SHAPE(-1));
    ag_tensor *h = ag_index_select(ag_get(in, "model.characters"), seen, 0);
    h = ag_add(ag_reshape(h, AG_SHAPE(BATCH, CONTEXT, WIDTH)), ag_get(in, "model.places"));
    for (int k = 0; k < LAYERS; k++) {
        ag_tensor *x = dense(in, part(k, "qkv").text, norm(in, part(k, "first").text, h));
        x = ag_attention(heads(x, 0), heads(x, 1), heads(x, 2), true);
        x = ag_reshape(ag_transpose(x, 1, 2), AG_SHAPE(BATCH, CONTEXT, WIDTH));
        h = ag_add(h, dense(in, part(k, "mix").text, x));
        x = ag_gelu(dense(in, part(k, "widen").text, norm(in, part(k, "second").text, h)));
        h = ag_add(h, dense(in, part(k, "narrow").text, x));
    }
    ag_tensor *logits = ag_matmul(norm(in, "model.last", h), ag_get(in, "model.predict"));
    return ag_cross_entropy(ag_reshape(logits, AG_SHAPE(-1, CHARACTERS)), next);
}

/* The inputs begin with the parameters, their gradients' running means, and those of the squares.
 */
static void train(ag_list in, ag_tensor **out, void *user) {
    const network *n = user;
    ag_dict *model = ag_dict_part(n->inputs, "model.");
    ag_fn *gradient = gradient_of(n, loss, "model.");
    ag_list slopes = ag_dict_list(ag_dict_call(gradient, in, (ag_slots){out, 1}, model));
    ag_tensor *total = NULL, *t = ag_get(ag_dict_like(n->inputs, in), "step");
    for (int k = 0; k < slopes.count; k++) {
        ag_tensor *squares = ag_sum(ag_square(slopes.at[k]), AG_ALL_AXES);
        total = k ? ag_add(total, squares) : squares;
    }
    ag_tensor *clip = AG_MATH(minimum(1, 1 / (sqrt(total) + 1e-6)), total);
    ag_tensor *mean_weight = AG_MATH(1 - pow(0.9, t), t);
    ag_tensor *square_weight = AG_MATH(1 - pow(0.99, t), t);
    for (int k = 0, count = slopes.count; k < count; k++) {
        ag_tensor *p = in.at[k], *m = in.at[count + k], *v = in.at[2 * count + k];
        ag_tensor *g = ag_mul(slopes.at[k], clip);
        out[1 + count + k] = m = AG_MATH(0.9 * m + 0.1 * g, m, g);
        out[1 + 2 * count + k] = v = AG_MATH(0.99 * v + 0.01 * square(g), v, g);
        out[1 + k] =
            AG_MATH((1 - 1e-4) * p - 1e-3 * (m / mean_weight / (sqrt(v / square_weight) + 1e-8)), p,
                    m, v, mean_weight, square_weight);
    }
}

static void add_norm(network *n, const char *name) {
    ag_put(n->inputs, ag_ones(n->ctx, n->dtype, AG_SHAPE(WIDTH)), "%s.gain", name);
    ag_put(n->inputs, ag_zeros(n->ctx, n->dtype, AG_SHAPE(WIDTH)), "%s.bias", name);
}

ag_fn *gpt(network *n) {
    ag_put(n->inputs, draw_normal(n, 0.02, AG_SHAPE(CHARACTERS, WIDTH)), "model.characters");
    ag_put(n->inputs, draw_normal(n, 0.02, AG_SHAPE(CONTEXT, WIDTH)), "model.places");
    for (int k = 0; k < LAYERS; k++) {
        add_norm(n, part(k, "first").text);
        add_dense(n, part(k, "qkv").text, WIDTH, 3L * WIDTH);
        add_dense(n, part(k, "mix").text, WIDTH, WIDTH);
        add_norm(n, part(k, "second").text);
        add_dense(n, part(k, "widen").text, WIDTH, 4L * WIDTH);
        add_dense(n, part(k, "narrow").text, 4L * WIDTH, WIDTH);
    }
    add_norm(n, "model.last");
    ag_put(n->inputs, draw_normal(n, 0.02, AG_SHAPE(WIDTH, CHARACTERS)), "model.predict");
    add_zeros_like_model(n, "mean");
    add_zeros_like_model(n, "square");
    n->state_count = ag_dict_list(n->inputs).count;
    ag_put(n->inputs, draw_integers(n, CHARACTERS, AG_SHAPE(BATCH, CONTEXT + 1)), "text");
    ag_put(n->inputs, ag_ones(n->ctx, n->dtype, AG_SCALAR), "step");
    return ag_function_n(n->ctx, train, 1 + n->state_count, n);
}
