/* Tensors by name, and seeds that split. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(dictionaries);

static ag_dict *line_and_data(void) {
    ag_dict *d = ag_dict_new(ctx);
    ag_put(d, SCALAR(2), "model.slope");
    ag_put(d, REALS(1, 2, 3), "x");
    ag_put(d, SCALAR(-1), "model.shift");
    return d;
}

static ag_tensor *line_of(ag_dict *d) {
    ag_tensor *y = ag_mul(ag_get(d, "model.slope"), ag_get(d, "x"));
    return ag_sum(ag_add(y, ag_get(d, "model.shift")), AG_ALL_AXES);
}

static ag_tensor *line(ag_list in, void *names) { return line_of(ag_dict_like(names, in)); }

Test(dictionaries, entries_keep_their_order_and_outlive_a_collect) {
    enum { COUNT = 300 };
    ag_dict *d = ag_dict_new(ctx);
    ag_mark mark = ag_mark_now(ctx);
    for (int round = 0; round < 2; round++)
        for (int k = 0; k < COUNT; k++) ag_put(d, SCALAR(k + round), "w%d", k * 7 % COUNT);
    ag_collect(mark, AG_EMPTY);
    cr_assert_eq(ag_dict_list(d).count, COUNT);
    for (int k = 0; k < COUNT; k++) {
        cr_expect_str_eq(ag_dict_name(d, k), say("w%d", k * 7 % COUNT).text);
        cr_expect_eq(ag_get(d, "%s", ag_dict_name(d, k)), ag_dict_list(d).at[k]);
        cr_expect_eq(ag_item(ag_dict_list(d).at[k]), k + 1);
    }
}

Test(dictionaries, transforms_and_calls_take_them_whole) {
    ag_dict *d = line_and_data();
    ag_fn *f = ag_value_and_grad(ag_function(ctx, line, d), ag_dict_wrt(d, "model."));
    for (int compiled = 0; compiled < 2; compiled++) {
        ag_tensor *value[1] = {NULL};
        ag_dict *gradient = ag_dict_call(compiled ? ag_compile(f) : f, ag_dict_list(d),
                                         AG_OUT(value), ag_dict_part(d, "model."));
        EXPECT_SAME(value[0], SCALAR(9));
        EXPECT_SAME(ag_get(gradient, "slope"), SCALAR(6));
        EXPECT_SAME(ag_get(gradient, "shift"), SCALAR(3));
    }
}

static void swap_parameters(ag_list in, ag_tensor **out, void *names) {
    ag_dict *d = ag_dict_like(names, in);
    ag_tensor *slope = ag_get(d, "model.slope");
    ag_put(d, ag_get(d, "model.shift"), "model.slope");
    ag_put(d, ag_mul(10, slope), "model.shift");
    ag_dict_return(d, out, in.count);
}

Test(dictionaries, a_compiled_step_updates_one_in_place_and_records_once) {
    ag_dict *d = line_and_data();
    ag_fn *step = ag_compile(ag_function_n(ctx, swap_parameters, 3, d));
    for (int k = 0; k < 2; k++) ag_call(step, ag_dict_list(d), ag_dict_slots(d));
    uint64_t allocations = ag_memory(ctx).allocations;
    ag_call(step, ag_dict_list(d), ag_dict_slots(d));
    cr_expect_eq(ag_memory(ctx).allocations, allocations);
    EXPECT_SAME(ag_get(d, "model.slope"), SCALAR(-10));
    EXPECT_SAME(ag_get(d, "model.shift"), SCALAR(200));
    EXPECT_SAME(ag_get(d, "x"), REALS(1, 2, 3));
}

static ag_tensor *scaled_line(ag_list in, void *d) { return ag_mul(in.at[0], line_of(d)); }

Test(dictionaries, a_plan_follows_one_that_it_captures) {
    ag_dict *d = line_and_data();
    ag_fn *f = ag_compile(ag_function(ctx, scaled_line, d));
    EXPECT_SAME(ag_eval(f, AG_LIST(SCALAR(2))), SCALAR(18));
    ag_put(d, SCALAR(0), "model.shift");
    EXPECT_SAME(ag_eval(f, AG_LIST(SCALAR(2))), SCALAR(24));
}

Test(dictionaries, misuse_is_named) {
    ag_dict *d = line_and_data();
    ag_ctx *other = ag_ctx_new(NULL);
    ag_tensor *out[2];
    EXPECT_ERROR(ag_get(d, "layer%d", 3), AG_ERROR_ARGUMENT,
                 "none of the 3 tensors is named \"layer3\"");
    EXPECT_ERROR(ag_put(d, NULL, "w"), AG_ERROR_ARGUMENT, "\"w\" is NULL");
    EXPECT_ERROR(ag_put(d, ag_number(other, 1), "w"), AG_ERROR_ARGUMENT, "another context");
    EXPECT_ERROR(ag_dict_name(d, 3), AG_ERROR_INDEX, "no entry 3 among 3");
    EXPECT_ERROR(ag_dict_wrt(d, "modle."), AG_ERROR_ARGUMENT, "begins with \"modle.\"");
    EXPECT_ERROR(ag_dict_part(d, NULL), AG_ERROR_ARGUMENT, "prefix is NULL");
    EXPECT_ERROR(ag_dict_like(d, AG_LIST(SCALAR(1))), AG_ERROR_ARGUMENT, "3 names, but only 1");
    EXPECT_ERROR(ag_dict_return(d, out, 2), AG_ERROR_ARGUMENT, "3 tensors for 2 results");
    ag_mark mark = ag_mark_now(ctx);
    ag_dict *gone = ag_dict_new(ctx);
    ag_collect(mark, AG_EMPTY);
    EXPECT_ERROR(ag_get(gone, "x"), AG_ERROR_STATE, "collected");
    cr_expect(!ag_get(NULL, "x") && !ag_dict_list(NULL).count && ag_dict_list(d).count == 3);
    ag_ctx_free(other);
}

Test(dictionaries, their_size_has_a_limit) {
    ag_dict *d = ag_dict_new(ctx);
    ag_tensor *x = SCALAR(1);
    for (int k = 0; k < AG_MAX_ENTRIES; k++) ag_put(d, x, "%05d", k);
    EXPECT_ERROR(ag_put(d, x, "more"), AG_ERROR_LIMIT, "at most 65536");
}

Test(dictionaries, a_refused_save_writes_nothing) {
    const char *path = BUILD_FOLDER "/refused.safetensors";
    const char *const name[] = {"z", "__metadata__", "caf\xE9"}, *const cause[] = {
                                                                     "c128", "reserves", "utf-8"};
    for (int k = 0; k < 3; k++) {
        ag_dict *d = line_and_data();
        ag_put(d, ag_zeros(ctx, k ? AG_F32 : AG_C128, AG_SCALAR), "%s", name[k]);
        EXPECT_ERROR(ag_save_safetensors(path, d), AG_ERROR_EXTERNAL, cause[k]);
    }
    EXPECT_ERROR(ag_load_safetensors(ctx, path), AG_ERROR_EXTERNAL, "No such file");
}

static ag_tensor *draw_from_branch(ag_list in, void *user) {
    (void)user;
    return ag_normal(ag_split_seed(in.at[0], 5), AG_F64, AG_SHAPE(4), 0, 1);
}

Test(dictionaries, split_seeds_give_uncorrelated_streams) {
    enum { STREAMS = 4 * 21, DRAWS = 2500 };
    ag_tensor *seed[STREAMS], *draws[STREAMS];
    for (int k = 0; k < STREAMS; k++) {
        seed[k] = k < 4 ? ag_integer(ctx, k) : ag_split_seed(seed[k / 4 - 1], k % 4);
        draws[k] = ag_normal(seed[k], AG_F64, AG_SHAPE(DRAWS), 0, 1);
    }
    ag_tensor *all = ag_stack((ag_list){draws, STREAMS}, 0);
    ag_tensor *covariance = ag_div(ag_matmul(all, ag_transpose(all, 0, 1)), DRAWS);
    EXPECT_CLOSE(covariance, ag_eye(ctx, AG_F64, STREAMS), 0, 6 / sqrt(DRAWS), "the covariance");
    ag_fn *f = ag_function(ctx, draw_from_branch, NULL);
    ag_tensor *batch = ag_eval(ag_compile(ag_vmap(f, AG_INTS(0))), AG_LIST(INTEGERS(7, 3)));
    EXPECT_SAME(ag_at(batch, 1), ag_eval(f, AG_LIST(seed[3])));
    EXPECT_ERROR(ag_split_seed(SCALAR(1), 0), AG_ERROR_TYPE, "i64 scalar");
}

static ag_tensor *adds_a_name(ag_list in, void *dict) { return ag_put(dict, in.at[0], "late"); }

Test(dictionaries, a_name_that_the_body_adds_has_no_result) {
    ag_dict *names = ag_dict_new(ctx);
    ag_tensor *x = ag_put(names, REALS(1, 2), "early");
    EXPECT_ERROR(
        ag_dict_call(ag_function(ctx, adds_a_name, names), AG_LIST(x), (ag_slots){0}, names),
        AG_ERROR_ARGUMENT, "2 names, but only 1");
}
