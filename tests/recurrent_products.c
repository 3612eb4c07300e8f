/* The products of a recurrent network that leave a plan's loop: those of the inputs with their
 * weights, and the sums that are the weights' gradients. */
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(recurrent_products);

enum { STEPS = 11, INPUTS = 36, WIDTH = 40 };

/* (h; x; input weights, state weights) -> the next h. The state's weights are used twice, and once
 * transposed. */
static ag_tensor *cell(ag_list in, void *user) {
    (void)user;
    ag_tensor *h = in.at[0], *x = in.at[1], *u = in.at[2], *w = in.at[3];
    h = AG_MATH(tanh(matmul(sin(x), u) + matmul(h, w)), x, u, h, w);
    return AG_MATH(h - 0.1 * matmul(h, transpose(w, 0, 1)), h, w);
}

static ag_tensor *loss(ag_list in, void *options) {
    ag_fn *run = ag_scan(ag_function(ctx, cell, NULL), *(const ag_scan_options *)options);
    return ag_sum(ag_square(ag_eval(run, in)), AG_ALL_AXES);
}

/* A batch of 0 stands for vectors. */
static ag_list draw_inputs(ag_dtype dtype, int64_t batch, ag_tensor **in) {
    rng r = {(uint64_t)batch};
    in[0] = random_tensor(&r, ctx, dtype, batch ? AG_SHAPE(batch, WIDTH) : AG_SHAPE(WIDTH), -1, 1);
    in[1] = random_tensor(&r, ctx, dtype,
                          batch ? AG_SHAPE(STEPS, batch, INPUTS) : AG_SHAPE(STEPS, INPUTS), -1, 1);
    in[2] = random_tensor(&r, ctx, dtype, AG_SHAPE(INPUTS, WIDTH), -0.2, 0.2);
    in[3] = random_tensor(&r, ctx, dtype, AG_SHAPE(WIDTH, WIDTH), -0.2, 0.2);
    return (ag_list){in, 4};
}

Test(recurrent_products, a_plan_gives_eager_gradients) {
    const int64_t batches[] = {0, 1, 5, 30}, segments[] = {0, 4};
    for (int k = 0; k < 16; k++) {
        ag_scan_options options = {.carried = 1, .scanned = 1, .segment = segments[k / 4 % 2]};
        ag_tensor *x[4], *expected[4] = {0}, *got[4] = {0};
        ag_list in = draw_inputs(k < 8 ? AG_F32 : AG_F64, batches[k % 4], x);
        ag_fn *slopes = ag_grad(ag_function(ctx, loss, &options), AG_WRT(0, 1, 2, 3));
        ag_call(slopes, in, AG_OUT(expected));
        ag_call(ag_compile(slopes), in, AG_OUT(got));
        for (int j = 0; j < 4; j++)
            EXPECT_CLOSE(got[j], expected[j], 0, (k < 8 ? 1e-5 : 1e-13) * largest_part(expected[j]),
                         "case %d, gradient %d", k, j);
    }
}

/* The lines of a loop's step are indented further than those of the plan. */
static bool a_step_has(const char *text, const char *words) {
    for (const char *found = text; (found = strstr(found, words)); found++) {
        const char *line = found;
        while (line > text && line[-1] != '\n') line--;
        if (strncmp(line, "        ", 8) == 0) return true;
    }
    return false;
}

Test(recurrent_products, no_step_has_the_inputs_or_a_gradient_of_weights) {
    for (int64_t batch = 0; batch <= 5; batch += 5) {
        ag_scan_options options = {.carried = 1, .scanned = 1};
        ag_tensor *x[4];
        ag_fn *slopes = ag_compile(ag_grad(ag_function(ctx, loss, &options), AG_WRT(2, 3)));
        char *text = plan_text(slopes, draw_inputs(AG_F32, batch, x), AG_PLAN_TEXT);
        cr_expect(a_step_has(text, "tanh"), "%s", text);
        cr_expect(!a_step_has(text, "[36, 40]") && !a_step_has(text, "f64[40, 40]"), "%s", text);
        free(text);
    }
}
