/* A small convolutional network learns the direction of noisy stripes, one of four. */
#include "support/adam.h"
#include "support/verdict.h"

enum { SIDE = 12, CHANNELS = 8, CLASSES = 4, BATCH = 32, STEPS = 500 };

/* Images [count, 1, SIDE, SIDE], each with a random phase, and their labels. */
static ag_tensor *stripes(ag_ctx *ctx, int64_t seed, int64_t count, ag_tensor **labels) {
    ag_ints each = AG_SHAPE(count, 1, 1, 1);
    ag_tensor *class = ag_floor(ag_uniform(ag_integer(ctx, 3 * seed), AG_F32, each, 0, CLASSES));
    ag_tensor *phase = ag_uniform(ag_integer(ctx, 3 * seed + 1), AG_F32, each, 0, 2 * M_PI);
    ag_tensor *x = ag_arange(ctx, AG_F32, 0, SIDE, 1), *y = ag_unsqueeze(x, 1);
    ag_tensor *angle = ag_mul(M_PI / CLASSES, class);
    ag_tensor *across = ag_add(ag_mul(x, ag_cos(angle)), ag_mul(y, ag_sin(angle)));
    ag_tensor *clean = ag_sin(ag_add(ag_mul(1.5, across), phase));
    *labels = ag_cast(ag_reshape(class, AG_SHAPE(count)), AG_I64);
    return ag_add(clean,
                  ag_normal(ag_integer(ctx, 3 * seed + 2), AG_F32, ag_shape_of(clean), 0, 1));
}

static ag_tensor *logits(ag_tensor *const *w, ag_tensor *images) {
    ag_tensor *h = ag_relu(ag_conv2d(images, w[0], (ag_conv_options){.padding = {1, 1}}));
    h = ag_max_pool2d(h, (ag_pool_options){.kernel = {2, 2}});
    h = ag_relu(ag_conv2d(h, w[1], (ag_conv_options){0}));
    return ag_add(ag_matmul(ag_mean(h, AG_AXES(2, 3)), w[2]), w[3]);
}

/* The inputs are four weights, the images and their labels. */
static ag_tensor *loss(ag_list in, void *user) {
    (void)user;
    return ag_cross_entropy(logits(in.at, in.at[4]), in.at[5]);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *w[] = {
        ag_normal(ag_integer(ctx, -1), AG_F32, AG_SHAPE(CHANNELS, 1, 3, 3), 0, 0.3),
        ag_normal(ag_integer(ctx, -2), AG_F32, AG_SHAPE(CHANNELS, CHANNELS, 3, 3), 0, 0.1),
        ag_normal(ag_integer(ctx, -3), AG_F32, AG_SHAPE(CHANNELS, CLASSES), 0, 0.3),
        ag_zeros(ctx, AG_F32, AG_SHAPE(CLASSES))};
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, loss, NULL), AG_WRT(0, 1, 2, 3)));
    adam optimiser = adam_for((ag_list){w, 4});

    ag_tensor *labels;
    ag_mark mark = ag_mark_now(ctx);
    for (int step = 1; step <= STEPS; step++) {
        ag_tensor *images = stripes(ctx, step, BATCH, &labels);
        ag_list in = AG_LIST(w[0], w[1], w[2], w[3], images, labels);
        show_progress(step, STEPS, adam_step(&optimiser, f, in, 0.01));
        ag_collect(mark, AG_EMPTY);
    }

    ag_tensor *guesses = ag_argmax(logits(w, stripes(ctx, 0, 1000, &labels)), 1, false);
    double accuracy = ag_item(ag_mean(ag_eq(guesses, labels), AG_ALL_AXES));
    printf("%.1f %% right on 1000 new images\n", 100 * accuracy);
    return verdict(ctx, accuracy > 0.95);
}
