/* An f64 that is made of C numbers, integers and bools takes the precision of the tensor beside it,
 * by every route. Also the labels of cross_entropy, which are not indices. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(weak_types);

enum { MANY_ROWS = 6000 }; /* so that composites run fused */

/* Each is a function of a bool matrix `m`, and of the same as integers, `n`. */
#define OF_MASK(name, call)                                                                        \
    static ag_tensor *name(ag_list in, void *user) {                                               \
        ag_tensor *m = in.at[0], *n = ag_cast(m, AG_I64);                                          \
        (void)user, (void)n;                                                                       \
        return call;                                                                               \
    }
OF_MASK(attention, ag_where(m, -INFINITY, 0))
OF_MASK(dropout, ag_div(m, 0.9))
OF_MASK(frequencies, ag_sin(ag_mul(n, ag_exp(ag_mul(n, -0.5)))))
OF_MASK(share, ag_div(m, ag_sum(m, AG_KEEP_AXES(-1))))
OF_MASK(mean, ag_mean(m, AG_KEEP_AXES(-1)))
OF_MASK(deviation, ag_std(n, AG_KEEP_AXES(-1), 0))
OF_MASK(weights, ag_softmax(ag_layer_norm(n, 0), -1))
OF_MASK(moved, ag_roll(ag_flip(ag_copy(ag_real(ag_mul(m, 0.5))), -1), 1, -1))
OF_MASK(padded, ag_pad(ag_narrow(ag_cumsum(ag_sqrt(n), -1), -1, 0, 2), -1, 1, 0))
OF_MASK(joined, ag_at(ag_stack(AG_LIST(ag_affine(m, 2, 1), n), 0), 0))
OF_MASK(filled, ag_masked_fill(ag_zeros_like(ag_mul(m, 1.0)), m, -1e9))
OF_MASK(cast, ag_cast(m, AG_F64))
OF_MASK(cast_again, ag_cast(ag_div(m, 0.9), AG_F64))
OF_MASK(with_double, ag_mul(ag_div(m, 0.9), SCALAR(2)))

typedef ag_tensor *body(ag_list in, void *user);

static void expect_beside_single(body *of_mask, ag_dtype due, const char *name) {
    for (int route = 0; route < 5; route++) {
        ag_fn *f = ag_function(ctx, of_mask, NULL);
        if (route & 1) f = ag_vmap(f, AG_INTS(0));
        if (route & 2) f = ag_compile(f);
        ag_tensor *row = VECTOR_OF(AG_BOOL, bool, true, false, true);
        ag_tensor *mask = ag_broadcast_to(row, AG_SHAPE(route == 4 ? MANY_ROWS : 2, 3));
        ag_tensor *y = ag_eval(f, AG_LIST(mask)), *x = ag_ones(ctx, AG_F32, AG_SHAPE(3));
        cr_expect_eq(ag_dtype_of(y), AG_F64, "%s, route %d", name, route);
        cr_expect_eq(ag_dtype_of(ag_mul(x, y)), due, "%s, route %d", name, route);
        EXPECT_SAME(ag_mul(x, y), ag_mul(x, ag_cast(y, due)));
    }
}

Test(weak_types, what_masks_and_integers_give_stays_single) {
    body *const bodies[] = {attention, dropout, frequencies, share,  mean,  deviation,
                            weights,   moved,   padded,      joined, filled};
    for (size_t k = 0; k < sizeof bodies / sizeof *bodies; k++)
        expect_beside_single(bodies[k], AG_F32, say("body %zu", k).text);
}

Test(weak_types, a_cast_or_a_double_operand_makes_it_strong) {
    expect_beside_single(cast, AG_F64, "cast");
    expect_beside_single(cast_again, AG_F64, "cast_again");
    expect_beside_single(with_double, AG_F64, "with_double");
}

static ag_tensor *scaled_sum(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_mul(ag_exp(in.at[0]), in.at[1]), AG_ALL_AXES);
}

Test(weak_types, a_tracked_number_stays_weak_and_keeps_its_gradient_in_double) {
    ag_fn *f = ag_function(ctx, scaled_sum, NULL);
    ag_list in = AG_LIST(ag_number(ctx, 0), ag_ones(ctx, AG_F32, AG_SHAPE(3)), SCALAR(1));
    EXPECT_SAME(ag_eval(ag_jvp(f, AG_WRT(0)), in), ag_full(ctx, AG_F32, AG_SCALAR, 3));
    in.count = 2;
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), in), SCALAR(3));
}

static ag_tensor *loss(ag_list in, void *user) {
    (void)user;
    return ag_cross_entropy(in.at[0], in.at[1]);
}

Test(weak_types, a_negative_label_is_an_error) {
    ag_fn *f = ag_function(ctx, loss, NULL);
    for (int64_t rows = 2; rows <= MANY_ROWS; rows += MANY_ROWS - 2) {
        ag_tensor *logits = ag_zeros(ctx, AG_F32, AG_SHAPE(rows, 3));
        ag_tensor *labels = ag_pad(INTEGERS(-1), 0, rows - 1, 0);
        ag_fn *routes[] = {f, ag_compile(f), ag_compile(ag_grad(f, AG_WRT(0)))};
        for (int k = 0; k < 3; k++)
            EXPECT_ERROR(ag_eval(routes[k], AG_LIST(logits, labels)), AG_ERROR_INDEX, "label -1");
        ag_tensor *batch = ag_stack(AG_LIST(ag_abs(labels), labels), 1);
        EXPECT_ERROR(ag_eval(ag_vmap(f, AG_INTS(AG_UNMAPPED, 1)), AG_LIST(logits, batch)),
                     AG_ERROR_INDEX, "label -1");
    }
}
