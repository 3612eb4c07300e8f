/* Scalar code with a loop whose length depends on its input: the angle that throws a ball furthest
 * through air, found by Newton's method. */
#include <ambigrad/scalar.h>

/* x: the angle. y: the distance at which the ball lands. user: the drag for each unit of mass. */
AG_BODY(distance, {
    const double drag = *(const double *)user, speed = 30, gravity = 9.81, step = 1e-3;
    AG_S across = ag_as(AG_S, 0), height = across;
    AG_S u = ag_mul(speed, ag_cos(*x)), v = ag_mul(speed, ag_sin(*x));
    /* The count of steps has no derivative, so the last ones find the ground by Newton's method. */
    for (int landings = 0; landings < 3; landings += landings || ag_lt(height, 0)) {
        AG_S dt = landings ? ag_neg(ag_div(height, v)) : ag_as(AG_S, step);
        AG_S kept = ag_sub(1, ag_mul(ag_mul(drag, dt), ag_hypot(u, v)));
        AG_S next_u = ag_mul(kept, u), next_v = ag_sub(ag_mul(kept, v), ag_mul(gravity, dt));
        across = ag_add(across, ag_mul(dt, ag_mul(0.5, ag_add(u, next_u))));
        height = ag_add(height, ag_mul(dt, ag_mul(0.5, ag_add(v, next_v))));
        u = next_u, v = next_v;
    }
    *y = across;
})

/* Both derivatives in one pass, with no context: a dual over duals. */
static double best_by_duals(double drag) {
    double angle = 0.5;
    for (int k = 0; k < 8; k++) {
        ag_dual_dual x = ag_dual_dual_make(ag_dual_make(angle, 1), ag_dual_lift(1)), y;
        distance_ag_dual_dual(&x, &y, &drag);
        angle -= y.tangent[0].value / y.tangent[0].tangent[0];
    }
    return angle;
}

/* The same code as a function, which every transform takes. */
static double best_by_transforms(ag_ctx *ctx, double drag) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(distance), 1, AG_SCALAR, &drag);
    ag_fn *slope = ag_grad(f, AG_WRT(0)), *curvature = ag_hessian(f, AG_WRT(0));
    ag_tensor *angle = ag_full(ctx, AG_F64, AG_SCALAR, 0.5);
    for (int k = 0; k < 8; k++) {
        ag_list at = AG_LIST(angle);
        angle = ag_sub(angle, ag_div(ag_eval(slope, at), ag_eval(curvature, at)));
    }
    return ag_item(angle);
}

int main(void) {
    const double degree = atan(1) / 45;
    ag_ctx *ctx = ag_ctx_new(NULL);
    double vacuum = best_by_duals(0), air = best_by_duals(0.02);
    double again = best_by_transforms(ctx, 0.02);
    printf("best angle: %.2f degrees in a vacuum, %.2f in air\n", vacuum / degree, air / degree);
    if (ag_status(ctx)) fprintf(stderr, "%s\n", ag_message(ctx));
    ag_ctx_free(ctx);
    return !(fabs(vacuum / degree - 45) < 0.01 && air < vacuum && fabs(again - air) < 1e-9);
}
