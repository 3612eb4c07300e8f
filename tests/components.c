/* Plans that take many small items apart (src/plan/components/) give eager's results. An input of
 * indices keeps each plan from being unrolled instead. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(components);

enum { ITEMS = 530, MOST_OPS = 6 };

static ag_tensor *flipped(ag_tensor *x) { return ag_transpose(x, -1, -2); }

static ag_tensor *definite(ag_tensor *x) {
    ag_tensor *eye = ag_eye(ag_context_of(x), ag_dtype_of(x), ag_size(x, -1));
    return ag_add(ag_mul(0.1, ag_matmul(x, flipped(x))), eye);
}

/* Its rows are out of order, so that a factorisation must pivot. */
static ag_tensor *regular(ag_tensor *x) { return ag_roll(definite(x), 1, -2); }

static ag_tensor *per_matrix(ag_tensor *x) { return ag_unsqueeze(ag_unsqueeze(x, -1), -1); }

/* Every result has the shape of the operands, which are batches of square matrices. */
static ag_tensor *random_op(rng *r, ag_tensor *x, ag_tensor *y) {
    int axis = (int)random_int(r, -2, -1);
    int64_t side = ag_size(x, -1);
    ag_tensor *most = ag_narrow(x, axis, 1, side - 1), *any = ag_at(y, 0);
    switch (random_int(r, 0, 17)) {
    case 0: return ag_mul(ag_sin(x), flipped(y));
    case 1: return ag_matmul(x, flipped(y));
    case 2: return ag_matmul(x, any);
    case 3: return ag_matmul(any, x);
    case 4: return ag_cat(AG_LIST(most, ag_narrow(y, axis, 0, 1)), axis);
    case 5: return ag_add(y, ag_pad(most, axis, 1, 0));
    case 6: return ag_sub(y, ag_max(ag_mul(x, y), AG_KEEP_AXES(axis)));
    case 7: return ag_sub(y, ag_mean(x, AG_KEEP_AXES(0, axis)));
    case 8: return ag_mul(y, ag_prod(x, AG_KEEP_AXES(axis)));
    case 9: return ag_mul(y, per_matrix(ag_det(regular(x))));
    case 10: return ag_add(y, per_matrix(ag_logdet(regular(x))));
    case 11: return ag_solve(regular(x), y);
    case 12: return ag_solve(regular(any), x);
    case 13: return ag_solve_triangular(ag_cholesky(definite(x)), y, true);
    case 14: return ag_add(ag_diag_embed(ag_diagonal(x)), ag_flip(y, axis));
    case 15: return ag_sub(ag_roll(x, 1, 0), ag_triu(y, 0));
    case 16: return ag_reshape(ag_cos(ag_reshape(flipped(x), AG_SHAPE(-1))), ag_shape_of(x));
    default: return ag_softmax(ag_mul(x, ag_narrow(y, axis, 0, 1)), axis);
    }
}

static ag_tensor *program(ag_list in, void *seed) {
    rng r = *(const rng *)seed;
    ag_tensor *value[MOST_OPS + 2] = {ag_index_select(in.at[0], in.at[2], 0), in.at[1]};
    int64_t last = random_int(&r, 3, MOST_OPS + 1);
    for (int64_t k = 2; k <= last; k++)
        value[k] = random_op(&r, value[k == 2 ? 0 : k - 1], value[random_int(&r, 0, k - 1)]);
    return value[last];
}

static ag_tensor *loss(ag_list in, void *seed) {
    return ag_sum(ag_mul(program(in, seed), in.at[1]), AG_ALL_AXES);
}

static ag_tensor *all_items(int64_t count) { return ag_arange(ctx, AG_I64, 0, (double)count, 1); }

Test(components, random_programs_match_eager) {
    for (uint64_t seed = 0; seed < 90; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        rng r = {seed};
        int64_t side = 2 + (int64_t)seed % 3;
        bool single = seed % 4 == 0;
        ag_tensor *x = random_tensor(
            &r, ctx, single ? AG_F32 : AG_F64,
            seed % 5 ? AG_SHAPE(ITEMS, side, side) : AG_SHAPE(ITEMS / 10, 10, side, side), -1, 1);
        ag_tensor *y = random_like(&r, x);
        ag_list in = AG_LIST(x, seed % 7 ? y : random_strides(&r, y), all_items(ag_size(x, 0)));
        /* In single precision, rounding may move the slope of a maximum to another element. */
        ag_fn *f = seed % 2 ? ag_grad(ag_function(ctx, loss, &r), AG_WRT(1, 0))
                            : ag_function(ctx, program, &r);
        ag_tensor *expected = ag_eval(f, in);
        EXPECT_CLOSE(ag_eval(ag_compile(f), in), expected, 0,
                     (single ? 2e-5 : 1e-11) * (1 + largest_part(expected)), "seed %lu", seed);
        ag_collect(mark, AG_EMPTY);
    }
}

/* Its transposes make the region worth splitting. */
static ag_tensor *picked(ag_list in) {
    return flipped(ag_neg(flipped(ag_neg(ag_index_select(in.at[0], in.at[1], 0)))));
}

static ag_tensor *sign_of(ag_tensor *a) {
    ag_tensor *sign = NULL;
    ag_slogdet(a, &sign, NULL);
    return sign;
}

BODY(determinants, ag_det(picked(in)))
BODY(logarithms, ag_logdet(picked(in)))
BODY(signs, sign_of(picked(in)))
BODY(factors, ag_sum(ag_cholesky(picked(in)), AG_AXES(1)))
BODY(products, ag_prod(ag_diagonal(picked(in)), AG_AXES(1)))

/* Singular, indefinite and infinite matrices, and some whose partial products leave the range. */
Test(components, awkward_matrices_give_what_the_kernels_give) {
    const double matrices[][9] = {{1, 2, 3, 2, 4, 6, 1, 0, 1},
                                  {0, 0, 0, 0, 0, 0, 0, 0, 0},
                                  {4, 1, 0, 1, -2, 0, 0, 0, 1},
                                  {1e200, 0, 0, 0, 1e200, 0, 0, 0, 1e-300},
                                  {1e-200, 0, 0, 0, 1e-200, 0, 0, 0, 1e300},
                                  {1e200, 0, 0, 0, 1e200, 0, 0, 0, -1},
                                  {1, 0, 0, 0, 1, 0, 0, 0, INFINITY},
                                  {1, 0, 0, 0, NAN, 0, 0, 0, 1},
                                  {0, 1, 0, 0, 0, 1, 1, 0, 0},
                                  {4, 1, 0, 1, 3, 1, 0, 1, 2}};
    int64_t count = sizeof matrices / sizeof *matrices;
    ag_list in = AG_LIST(ag_from(ctx, AG_F64, AG_SHAPE(count, 3, 3), matrices),
                         ag_remainder(all_items(ITEMS), count));
    ag_body *const bodies[] = {determinants, logarithms, signs, factors, products};
    for (size_t k = 0; k < sizeof bodies / sizeof *bodies; k++) {
        ag_fn *f = ag_function(ctx, bodies[k], NULL), *compiled = ag_compile(f);
        EXPECT_CLOSE(ag_eval(compiled, in), ag_eval(f, in), 1e-13, 0, "body %zu", k);
        char *text = plan_text(compiled, in, AG_PLAN_TEXT);
        cr_expect(!strstr(text, "= lu(") && !strstr(text, "= cholesky(") &&
                      !strstr(text, "= prod("),
                  "body %zu is not split:\n%s", k, text);
        free(text);
    }
}

BODY(lone_products, ag_matmul(ag_index_select(in.at[0], in.at[1], 0), in.at[0]))
BODY(strains, ag_mul(ag_det(ag_matmul(picked(in), in.at[0])), ag_sum(in.at[0], AG_AXES(1, 2))))

Test(components, a_product_is_split_only_among_other_ops_on_its_items) {
    ag_list in = AG_LIST(random_tensor(&(rng){1}, ctx, AG_F64, AG_SHAPE(ITEMS, 3, 3), -1, 1),
                         all_items(ITEMS));
    char *alone = plan_text(ag_compile(FN(lone_products)), in, AG_PLAN_TEXT);
    char *among = plan_text(ag_compile(FN(strains)), in, AG_PLAN_TEXT);
    cr_expect(strstr(alone, "matmul"), "%s", alone);
    cr_expect(!strstr(among, "matmul") && !strstr(among, "det"), "%s", among);
    free(alone), free(among);
}
