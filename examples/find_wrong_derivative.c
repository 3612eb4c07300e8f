/* Finds a fault that was planted in a custom rule, in the middle of a small model. */
#include <ambigrad/ambigrad.h>

#include <string.h>

/* x sigmoid(x) */
static ag_tensor *swish(ag_list in, void *user) {
    (void)user;
    return ag_mul(in.at[0], ag_sigmoid(in.at[0]));
}

/* The slope is s + x s (1 - s). This rule forgets the last factor. */
static ag_tensor *swish_jvp(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *tangent = in.at[2], *s = ag_sigmoid(x);
    return ag_mul(tangent, ag_add(s, ag_mul(x, s)));
}

static ag_tensor *loss(ag_list in, void *activation) {
    ag_tensor *weights = in.at[0], *bias = in.at[1], *samples = in.at[2];
    ag_tensor *scores = ag_named(ag_add(ag_matmul(samples, weights), bias), "scores");
    ag_tensor *hidden = ag_named(ag_eval(activation, AG_LIST(scores)), "hidden");
    return ag_mean(ag_square(ag_sub(ag_tanh(hidden), 0.5)), AG_ALL_AXES);
}

static ag_tensor *draw(ag_ctx *ctx, const char *name, int seed, ag_ints shape) {
    return ag_named(ag_uniform(ag_integer(ctx, seed), AG_F64, shape, -1, 1), name);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_rules rules = {.name = "swish", .jvp = ag_function(ctx, swish_jvp, NULL)};
    ag_fn *activation = ag_custom(ag_function(ctx, swish, NULL), AG_WRT(0), rules);
    ag_list in = AG_LIST(draw(ctx, "weights", 1, AG_SHAPE(4, 3)), draw(ctx, "bias", 2, AG_SHAPE(3)),
                         draw(ctx, "samples", 3, AG_SHAPE(8, 4)));

    ag_report report;
    if (ag_check(ag_function(ctx, loss, activation), AG_WRT(0, 1), in, &report))
        fprintf(stderr, "%s\n", ag_message(ctx));
    else
        ag_print_report(stdout, &report);
    ag_ctx_free(ctx);
    return !(report.cause == AG_WRONG_SLOPE && strcmp(report.op.name, "swish") == 0);
}
