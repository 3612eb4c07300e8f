/* A small convolutional network learns the direction of noisy stripes, one of four. */
#include "support/adamw.h"
#include "support/verdict.h"

#include <math.h>

enum { SIDE = 12, CHANNELS = 8, CLASSES = 4, BATCH = 32, STEPS = 500 };

/* Images [count, 1, SIDE, SIDE], each with a random phase, and their labels. */
static ag_tensor *stripes(ag_tensor *seed, int64_t count, ag_tensor **labels) {
    ag_ctx *ctx = ag_context_of(seed);
    ag_ints each = AG_SHAPE(count, 1, 1, 1);
    ag_tensor *class = ag_floor(ag_uniform(ag_split_seed(seed, 0), AG_F32, each, 0, CLASSES));
    ag_tensor *phase = ag_uniform(ag_split_seed(seed, 1), AG_F32, each, 0, 2 * M_PI);
    ag_tensor *x = ag_arange(ctx, AG_F32, 0, SIDE, 1), *y = ag_unsqueeze(x, 1);
    ag_tensor *angle = ag_mul(M_PI / CLASSES, class);
    ag_tensor *across = AG_MATH(x * cos(angle) + y * sin(angle), x, y, angle);
    ag_tensor *clean = AG_MATH(sin(1.5 * across + phase), across, phase);
    *labels = ag_cast(ag_reshape(class, AG_SHAPE(count)), AG_I64);
    return ag_add(clean, ag_normal(ag_split_seed(seed, 2), AG_F32, ag_shape_of(clean), 0, 1));
}

static ag_tensor *logits(ag_dict *model, ag_tensor *images) {
    ag_conv_options padded = {.padding = {1, 1}};
    ag_tensor *h = ag_relu(ag_conv2d(images, ag_get(model, "first"), padded));
    h = ag_max_pool2d(h, (ag_pool_options){.kernel = {2, 2}});
    h = ag_relu(ag_conv2d(h, ag_get(model, "second"), (ag_conv_options){0}));
    return ag_add(ag_matmul(ag_mean(h, AG_AXES(2, 3)), ag_get(model, "head")),
                  ag_get(model, "bias"));
}

static ag_tensor *loss(ag_dict *model, ag_tensor *seed, void *user) {
    (void)user;
    ag_tensor *labels, *images = stripes(seed, BATCH, &labels);
    return ag_cross_entropy(logits(model, images), labels);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_dict *model = ag_dict_new(ctx);
    ag_put(model, ag_normal(ag_integer(ctx, -1), AG_F32, AG_SHAPE(CHANNELS, 1, 3, 3), 0, 0.3),
           "first");
    ag_put(model,
           ag_normal(ag_integer(ctx, -2), AG_F32, AG_SHAPE(CHANNELS, CHANNELS, 3, 3), 0, 0.1),
           "second");
    ag_put(model, ag_normal(ag_integer(ctx, -3), AG_F32, AG_SHAPE(CHANNELS, CLASSES), 0, 0.3),
           "head");
    ag_put(model, ag_zeros(ctx, AG_F32, AG_SHAPE(CLASSES)), "bias");
    trainer t = {
        loss, NULL, STEPS, .rate = 0.01, .decay = 0.01, .clip = 1, first_state(ctx, model)};
    train(ctx, &t, STEPS, NULL);

    ag_tensor *labels, *images = stripes(ag_integer(ctx, -4), 1000, &labels);
    ag_tensor *guesses = ag_argmax(logits(model, images), 1, false);
    double accuracy = ag_item(ag_mean(ag_eq(guesses, labels), AG_ALL_AXES));
    printf("%.1f %% right on 1000 new images\n", 100 * accuracy);
    return verdict(ctx, accuracy > 0.95);
}
