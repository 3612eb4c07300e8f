/* Fits a damped wave to noisy samples by Newton's method, then shows the derivatives of the fit. */
#include <ambigrad/ambigrad.h>

/* height exp(-decay t) cos(frequency t), for the parameters in[0] and the times in[1]. */
static ag_tensor *wave(ag_list in, void *user) {
    (void)user;
    ag_tensor *height = ag_at(in.at[0], 0), *decay = ag_at(in.at[0], 1);
    ag_tensor *frequency = ag_at(in.at[0], 2), *t = in.at[1];
    return AG_MATH(height * exp(-decay * t) * cos(frequency * t), height, decay, frequency, t);
}

/* The mean squared distance from the samples in[2]. */
static ag_tensor *loss(ag_list in, void *user) {
    return ag_mean(ag_square(ag_sub(wave(in, user), in.at[2])), AG_ALL_AXES);
}

static ag_tensor *fit(ag_fn *f, ag_tensor *p, ag_tensor *t, ag_tensor *samples) {
    ag_fn *slope = ag_compile(ag_value_and_grad(f, AG_WRT(0)));
    ag_fn *curvature = ag_compile(ag_hessian(f, AG_WRT(0)));
    ag_mark mark = ag_mark_now(ag_context_of(p));
    for (int step = 0; step < 7; step++) {
        ag_tensor *out[2] = {0};
        if (ag_call(slope, AG_LIST(p, t, samples), AG_OUT(out))) break;
        printf("step %d   loss %.6f   |gradient| %.1e\n", step, ag_item(out[0]),
               ag_item(ag_norm(out[1], AG_ALL_AXES)));
        ag_tensor *hessian = ag_eval(curvature, AG_LIST(p, t, samples));
        p = ag_sub(p, ag_squeeze(ag_solve(hessian, ag_unsqueeze(out[1], 1)), 1));
        ag_collect(mark, AG_LIST(p)); /* frees all else that this step made */
    }
    return p;
}

static void show(const char *name, ag_tensor *x) {
    putchar('\n');
    ag_print(stdout, ag_named(x, name));
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *truth = ag_from(ctx, AG_F64, AG_SHAPE(3), (double[]){2, 0.5, 3});
    ag_tensor *guess = ag_from(ctx, AG_F64, AG_SHAPE(3), (double[]){1.7, 0.4, 2.9});
    ag_tensor *t = ag_linspace(ctx, AG_F64, 0, 4, 200);
    ag_tensor *noise = ag_normal(ag_integer(ctx, 1), AG_F64, AG_SHAPE(200), 0, 0.05);
    ag_fn *model = ag_function(ctx, wave, NULL), *f = ag_function(ctx, loss, NULL);
    ag_tensor *samples = ag_add(ag_eval(model, AG_LIST(truth, t)), noise);

    puts("Fitting height exp(-decay t) cos(frequency t) to 200 noisy samples of (2, 0.5, 3)\n");
    ag_tensor *p = fit(f, guess, t, samples);
    show("fitted parameters", p);
    show("gradient of the loss, at the first guess",
         ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(guess, t, samples)));
    show("Jacobian of the fitted wave, at t = 0, 1, 2, 3",
         ag_eval(ag_jacobian(model, AG_WRT(0), AG_AUTO),
                 AG_LIST(p, ag_arange(ctx, AG_F64, 0, 4, 1))));
    show("Hessian of the loss times (1, 1, 1), at the fit",
         ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(p, t, samples, ag_ones_like(p))));

    ag_report report;
    putchar('\n');
    ag_check(f, AG_WRT(0), AG_LIST(guess, t, samples), &report);
    ag_print_report(stdout, &report);

    bool good = ag_allclose(p, truth, 0, 0.05) && report.verdict == AG_PASSED;
    if (!good) fprintf(stderr, "demo: %s\n", ag_status(ctx) ? ag_message(ctx) : "the fit is off");
    ag_ctx_free(ctx);
    return !good;
}
