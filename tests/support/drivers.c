#include "subjects.h"

#include "bodies.h"

#include <math.h>

BODY(squares, ag_sum(ag_square(in.at[0]), AG_ALL_AXES))
BODY(squares_of, ag_sum(ag_square(ag_eval(user, in)), AG_ALL_AXES))
BODY(on_two_points, ag_eval(user, AG_LIST(ag_stack(AG_LIST(in.at[0], ag_sqrt(in.at[0])), 0))))
BODY(scaled_by_example, ag_eval(user, AG_LIST(ag_mul(in.at[0], in.at[1]))))

/* Makes the driver NAME from an expression in the subject `f`, the point `x` and their `ctx`. */
#define DRIVER(name, inputs, function)                                                             \
    static driven name(ag_fn *f, ag_tensor *x) {                                                   \
        ag_ctx *ctx = ag_context_of(x);                                                            \
        return (void)ctx, (driven){function, inputs};                                              \
    }
#define AROUND(body, inner) ag_function(ctx, body, inner)
#define LOSS AROUND(squares_of, f)

static ag_linear linearized(ag_fn *f, ag_tensor *x) {
    ag_tensor *y[1] = {0};
    return ag_linearize(f, AG_WRT(0), AG_LIST(x), AG_OUT(y));
}

#define DRIVERS(X)                                                                                 \
    X(value, 1, f)                                                                                 \
    X(jvp, 2, ag_jvp(f, AG_WRT(0)))                                                                \
    X(taylor, 2, ag_taylor(f, AG_WRT(0), 2))                                                       \
    X(vjp, 2, ag_vjp(f, AG_WRT(0)))                                                                \
    X(value_and_grad, 1, ag_value_and_grad(LOSS, AG_WRT(0)))                                       \
    X(grad_of_grad, 1, ag_grad(AROUND(squares_of, ag_grad(LOSS, AG_WRT(0))), AG_WRT(0)))           \
    X(hvp_of_vmap, 2,                                                                              \
      ag_hvp(AROUND(squares_of, AROUND(on_two_points, ag_vmap(f, AG_INTS(0)))), AG_WRT(0)))        \
    X(forward_jacobian, 1, ag_jacobian(f, AG_WRT(0), AG_FORWARD))                                  \
    X(reverse_jacobian, 1, ag_jacobian(f, AG_WRT(0), AG_REVERSE))                                  \
    X(hessian, 1, ag_hessian(LOSS, AG_WRT(0)))                                                     \
    X(gauss_newton, 2, ag_gauss_newton(f, AG_WRT(0)))                                              \
    X(gauss_newton_with, 2, ag_gauss_newton_with(f, FN(squares), AG_WRT(0)))                       \
    X(linear_jvp, 1, linearized(f, x).jvp)                                                         \
    X(linear_vjp, 1, linearized(f, x).vjp)                                                         \
    X(hessian_diagonal, 1, ag_hessian_diagonal(LOSS, AG_WRT(0)))                                   \
    X(laplacian, 1, ag_laplacian(f, AG_WRT(0)))                                                    \
    X(per_example_grad, 2, ag_per_example_grad(AROUND(scaled_by_example, LOSS), AG_WRT(0)))        \
    X(sparse_jacobian, 1, ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0}))    \
    X(sparse_hessian, 2,                                                                           \
      ag_sparse_hessian(ag_lagrangian(f), AG_WRT(0), AG_LIST(x, x),                                \
                        (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE, .dense = true}))        \
    X(grad_of_checkpoint, 1, ag_grad(ag_checkpoint(LOSS), AG_WRT(0)))

DRIVERS(DRIVER)

#define ENTRY(name, ...) {#name, name},
const driver drivers[] = {DRIVERS(ENTRY)};
const int driver_count = sizeof drivers / sizeof *drivers;

double total_at(driven d, ag_tensor *x) {
    ag_tensor *in[] = {x, x}, *out[3] = {0};
    int results = ag_result_count(d.f);
    if (ag_call(d.f, (ag_list){in, d.inputs}, (ag_slots){out, results})) return NAN;
    double total = 0;
    for (int k = 0; k < results; k++) total += ag_item(ag_sum(out[k], AG_ALL_AXES));
    return total;
}
