#include <ambigrad/ambigrad.h>

/* The Rosenbrock function of a vector of any length. */
static ag_tensor *rosenbrock(ag_list in, void *user) {
    (void)user;
    ag_tensor *head = ag_slice(in.at[0], 0, 0, -1, 1);
    ag_tensor *tail = ag_slice(in.at[0], 0, 1, INT64_MAX, 1);
    ag_tensor *valley = ag_mul(100, ag_square(ag_sub(tail, ag_square(head))));
    return ag_sum(ag_add(valley, ag_square(ag_sub(1, head))), AG_ALL_AXES);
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
