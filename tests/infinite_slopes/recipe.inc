/* end(link(root(x0), mask(root(x1)))), where each part is 0 at 0, and each end is flat there. */

static inline AG_S AG_NAME(root)(int kind, AG_S x) {
    switch (kind) {
    case 0: return ag_sqrt(x);
    case 1: return ag_pow(x, 0.5);
    case 2: return ag_exp(ag_mul(0.5, ag_log(x)));
    case 3: return ag_div(1, ag_rsqrt(x));
    /* These have the slope 0, and an infinite curvature. */
    case POLES: return ag_abs(x);
    case POLES + 1: return ag_hypot(x, ag_sin(x));
    default: return ag_sqrt(ag_square(x));
    }
}

static inline AG_S AG_NAME(masked)(int kind, AG_S u) {
    switch (kind) {
    case 0: return ag_where(ag_gt(u, 1), u, 0);
    case 1: return ag_mul(u, 0);
    case 2: return ag_relu(ag_sub(u, 1));
    case 3: return ag_maximum(ag_sub(u, 1), 0);
    case 4: return ag_div(0, ag_add(u, 1));
    default: return ag_sub(ag_pow(ag_add(u, 1), 0), 1);
    }
}

static inline void AG_NAME(program)(const AG_S *x, AG_S *y, void *user) {
    const recipe *r = user;
    AG_S u = AG_NAME(root)(r->root, x[0]), v = AG_NAME(root)(r->root, x[1]);
    AG_S hidden = AG_NAME(masked)(r->mask, AG_NAME(root)(r->root, x[2]));
    if (r->link == 1) u = ag_add(u, hidden);
    if (r->link == 2) u = ag_sub(ag_add(ag_tanh(u), hidden), ag_mul(2, v));
    if (r->link == 3) u = ag_mul(ag_add(u, v), ag_exp(hidden));
    *y = r->end == 0                ? ag_cos(u)
         : r->end == 1              ? ag_square(u)
         : r->end == 2              ? ag_mul(u, ag_sin(u))
         : r->end == CANCELLING_END ? ag_sub(ag_exp(u), u)
                                    : ag_pow(u, 2);
}

static inline void AG_NAME(three_halves)(const AG_S *x, AG_S *y, AG_UNUSED void *user) {
    *y = ag_add(ag_mul(x[0], ag_sqrt(x[0])), ag_mul(x[1], ag_sqrt(x[2])));
}
