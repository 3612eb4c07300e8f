#include <ambigrad/ambigrad.h>

/* The Rosenbrock function of a vector of any length. */
static ag_tensor *rosenbrock(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0];
    /* clang-format off */
    return AG_MATH(sum(100 * square(x[1:] - square(x[:-1])) + square(1 - x[:-1])), x);
    /* clang-format on */
}

int main(void) {
    double x[3] = {-1.2, 1, 0.5}, gradient[3];
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *f = ag_compile(ag_grad(ag_function(ctx, rosenbrock, NULL), AG_WRT(0)));
    ag_tensor *out[] = {ag_wrap(ctx, AG_F64, AG_SHAPE(3), gradient)};
    ag_code failed = ag_call(f, AG_LIST(ag_wrap(ctx, AG_F64, AG_SHAPE(3), x)), AG_OUT(out));
    if (failed)
        fprintf(stderr, "%s\n", ag_message(ctx));
    else
        printf("%g %g %g\n", gradient[0], gradient[1], gradient[2]); /* -215.6 112 -100 */
    ag_ctx_free(ctx);
    return failed != AG_OK;
}
