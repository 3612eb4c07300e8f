/* ag_einsum against one broadcast product and one sum, and the order in which it multiplies. */
#include "support/matrices.h"

SUITE_WITH_CONTEXT(einsum);

enum { LABELS = 5, MOST_OPERANDS = 4 };

/* Appends the letters of some labels. */
static char *spelt(char *text, const int64_t *label, int count) {
    for (int d = 0; d < count; d++) *text++ = "abcXY"[label[d]];
    return text;
}

/* `x` with an axis for every label, found by the flat position of each element. */
static ag_tensor *over_all_labels(ag_tensor *x, const int64_t *label, const int64_t *size) {
    ag_tensor *position = ag_zeros(ctx, AG_I64, (ag_ints){size, LABELS});
    for (int d = 0; d < ag_rank(x); d++) {
        ag_tensor *index = ag_arange(ctx, AG_I64, 0, (double)size[label[d]], 1);
        for (int64_t later = label[d] + 1; later < LABELS; later++) index = ag_unsqueeze(index, 1);
        position = ag_add(ag_mul(position, size[label[d]]), index);
    }
    ag_tensor *flat =
        ag_index_select(ag_reshape(x, AG_SHAPE(-1)), ag_reshape(position, AG_SHAPE(-1)), 0);
    return ag_reshape(flat, (ag_ints){size, LABELS});
}

Test(einsum, random_specs) {
    static const ag_dtype types[] = {AG_F64, AG_C128, AG_I64};
    rng r = {1};
    for (int trial = 0; trial < 300; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        int64_t size[LABELS], order[LABELS], kept[LABELS], shape[LABELS];
        bool seen[LABELS] = {0};
        for (int k = 0; k < LABELS; k++) size[k] = random_int(&r, 1, 3);
        char spec[64] = "", *end = spec;
        ag_tensor *x[MOST_OPERANDS], *all = ag_integer(ctx, 1);
        int count = (int)random_int(&r, 1, MOST_OPERANDS), rank = 0;
        for (int k = 0; k < count; k++) {
            int64_t label[4];
            int own = (int)random_int(&r, 0, 4);
            for (int d = 0; d < own; d++)
                label[d] = random_int(&r, 0, LABELS - 1), shape[d] = size[label[d]],
                seen[label[d]] = true;
            x[k] = random_tensor(&r, ctx, types[trial % 3], (ag_ints){shape, own}, -3, 3);
            all = ag_mul(all, over_all_labels(x[k], label, size));
            end = spelt(end, label, own);
            *end++ = k + 1 < count ? ',' : '-';
        }
        random_permutation(&r, order, LABELS);
        all = ag_permute(all, (ag_ints){order, LABELS});
        for (int k = 0; k < LABELS; k++) {
            if (!seen[order[k]]) all = ag_narrow(all, rank, 0, 1);
            if (seen[order[k]] && random_chance(&r, 0.5))
                kept[rank++] = order[k];
            else
                all = ag_sum(all, AG_AXES(rank));
        }
        *end++ = '>';
        spelt(end, kept, rank);
        EXPECT_CLOSE(ag_einsum(spec, (ag_list){x, count}), all, 1e-12, 1e-10, "%s", spec);
        ag_collect(mark, AG_EMPTY);
    }
}

/* From left to right, each would make a square of 10^10 elements. */
Test(einsum, the_cheap_products_come_first) {
    ag_tensor *thin = ag_ones(ctx, AG_F64, AG_SHAPE(100000, 2)), *v = ag_at(transposed(thin), 0);
    EXPECT_SAME(ag_einsum("ir,jr,j->i", AG_LIST(thin, thin, v)), ag_mul(v, 200000));
    EXPECT_SAME(ag_einsum("i, j, jr, ir ->", AG_LIST(v, v, thin, thin)), SCALAR(2e10));
}

Test(einsum, an_axis_of_size_one_broadcasts) {
    EXPECT_SAME(ag_einsum("ij,j->i", AG_LIST(MATRIX(2, 1, 2), REALS(3, 4))), REALS(7, 14));
}

Test(einsum, errors_name_the_place) {
    ag_list in = AG_LIST(MATRIX(1, 1, 2));
    EXPECT_ERROR(ag_einsum("i?->i", in), AG_ERROR_ARGUMENT, "at character 2 of \"i?->i\"");
    EXPECT_ERROR(ag_einsum("ij", in), AG_ERROR_ARGUMENT, "\"->\" is missing");
    EXPECT_ERROR(ag_einsum("ii->", in), AG_ERROR_SHAPE, "the sizes of \"i\" differ (1 and 2)");
    EXPECT_ERROR(ag_einsum("ij->jj", in), AG_ERROR_ARGUMENT, "the result's \"j\" is repeated");
    EXPECT_ERROR(ag_einsum("...j->j", in), AG_ERROR_SHAPE, "the result lacks");
    EXPECT_ERROR(ag_einsum(NULL, in), AG_ERROR_ARGUMENT, "the spec is NULL");
}
