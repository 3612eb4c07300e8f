/* A right-hand side of a few ops, such as an ODE solver calls many thousands of times. */
#include "models.h"

static const double KNOT_SPACING = 0.4;

/* Six times a middle basis function, at the distance `t` from its peak. */
static ag_tensor *middle_basis(ag_tensor *t) {
    return ag_add(4, ag_mul(ag_square(t), ag_sub(ag_mul(3, t), 6)));
}

/* Six times the uniform cubic B-spline of three pieces, at `x`. */
static ag_tensor *spline(ag_tensor *coefficients, ag_tensor *x) {
    ag_tensor *position = ag_div(x, KNOT_SPACING), *piece = ag_clamp(ag_floor(position), 0, 2);
    ag_tensor *t = ag_sub(position, piece), *u = ag_sub(1, t);
    ag_tensor *near = ag_add(ag_cast(piece, AG_I64), ag_arange(ag_context_of(x), AG_I64, 0, 4, 1));
    ag_tensor *basis =
        ag_stack(AG_LIST(ag_pow(u, 3), middle_basis(t), middle_basis(u), ag_pow(t, 3)), 0);
    return ag_sum(ag_mul(ag_index_select(coefficients, near, 0), basis), AG_ALL_AXES);
}

ag_tensor *reaction_rates(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = in.at[0], *p = in.at[1], *a = ag_at(y, 0), *b = ag_at(y, 1), *c = ag_at(y, 2);
    ag_tensor *decay = ag_mul(ag_mul(0.04 / 6, spline(p, a)), a);
    ag_tensor *da = ag_sub(ag_mul(ag_mul(1e4, ag_exp(ag_at(p, 6))), ag_mul(b, c)), decay);
    ag_tensor *dc = ag_mul(ag_mul(3e7, ag_exp(ag_at(p, 7))), ag_square(b));
    return ag_stack(AG_LIST(da, ag_neg(ag_add(da, dc)), dc), 0);
}
