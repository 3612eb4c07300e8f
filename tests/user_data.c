/* Compiled functions follow the C data behind `user`, and read wrapped memory in each call. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>

#include <string.h>

SUITE_WITH_CONTEXT(user_data);

static int recordings;

static ag_tensor *times_first(ag_list in, void *numbers) {
    recordings++;
    return ag_mul(in.at[0], *(double *)numbers);
}

static ag_tensor *times_last(ag_list in, void *three) {
    return ag_mul(in.at[0], ((double *)three)[2]);
}

static ag_tensor *calling(ag_list in, void *f) { return ag_eval(f, in); }

static double at(ag_fn *f, double x) { return ag_item(ag_eval(f, AG_LIST(SCALAR(x)))); }

#define SIZE(...) AG_USER_SIZE_(0, 0, 0, 0, __VA_ARGS__)

Test(user_data, the_size_comes_from_the_static_type) {
    typedef struct {
        double a, b;
    } pair;
    extern double unknown_length[];
    int n = 2 + recordings;
    double three[3], matrix[2][3], varying[n], varying_rows[n][n];
    struct never_defined *opaque = NULL;
    pair *p = NULL;
    cr_expect_eq(SIZE(p), sizeof *p);
    cr_expect_eq(SIZE(&(pair){1, 2}), sizeof *p);
    cr_expect_eq(SIZE(&opaque), sizeof opaque);
    cr_expect_eq(SIZE(three), sizeof three);
    cr_expect_eq(SIZE(&three), sizeof three);
    cr_expect_eq(SIZE(matrix), sizeof matrix);
    cr_expect_eq(SIZE(varying), sizeof(double));
    cr_expect_eq(SIZE(unknown_length), sizeof(double));
    size_t unknown[] = {SIZE(NULL),    SIZE(0),   SIZE((void *)p), SIZE(opaque),      SIZE(ctx),
                        SIZE(calling), SIZE(&at), SIZE(&varying),  SIZE(varying_rows)};
    for (size_t k = 0; k < sizeof unknown / sizeof *unknown; k++) cr_expect_eq(unknown[k], 0);
}

Test(user_data, the_caller_can_give_a_size) {
    double three[] = {1, 2, 3}, *pointer = three;
    ag_fn *by_type = ag_compile(ag_function(ctx, times_last, three));
    ag_fn *given =
        ag_compile(ag_set_user_size(ag_function(ctx, times_last, pointer), sizeof three));
    for (int k = 1; k < 4; k++) {
        three[2] = k;
        cr_expect_eq(at(by_type, 2), 2 * k);
        cr_expect_eq(at(given, 2), 2 * k);
    }
    EXPECT_ERROR(ag_set_user_size(given, 8), AG_ERROR_ARGUMENT, "ag_compile has no `user`");
    EXPECT_ERROR(ag_set_user_size(ag_function(ctx, times_last, three), SIZE_MAX), AG_ERROR_LIMIT,
                 "more than any object");
}

static ag_tensor *minus_times_first(ag_list in, void *k) {
    return ag_sub(in.at[0], ag_mul(in.at[1], *(double *)k));
}
static ag_tensor *second_times_first(ag_list in, void *k) { return ag_mul(in.at[1], *(double *)k); }
static ag_tensor *seed_times_first(ag_list in, void *k) { return ag_mul(in.at[2], *(double *)k); }
static ag_tensor *from_guess(ag_list in, void *f) {
    return ag_eval(f, AG_LIST(in.at[0], in.at[0]));
}
static ag_tensor *in_a_batch(ag_list in, void *f) {
    return ag_at(ag_eval(f, AG_LIST(ag_unsqueeze(in.at[0], 0))), 0);
}
static ag_tensor *times_at_one(ag_list in, void *f) {
    return ag_mul(in.at[0], ag_eval(f, AG_LIST(SCALAR(1))));
}
AG_BODY(scalar_times_first, *y = ag_mul(*(double *)user, x[0]);)

Test(user_data, a_change_is_seen_through_every_kind_of_function) {
    double k = 1;
    ag_fn *f = ag_function(ctx, times_first, &k);
    ag_fn *root = ag_root(ag_function(ctx, minus_times_first, &k),
                          ag_function(ctx, second_times_first, &k), (ag_implicit_options){0});
    ag_fn *scalar = ag_scalar_function(ctx, AG_BODIES(scalar_times_first), 1, AG_SCALAR, &k);
    ag_fn *scan = ag_scan(scalar, (ag_scan_options){.carried = 1, .steps = 1});
    ag_fn *kinds[] = {
        f,
        ag_function(ctx, calling, ag_function(ctx, calling, ag_compile(f))),
        ag_checkpoint(f),
        ag_scan(f, (ag_scan_options){.carried = 1, .steps = 1}),
        ag_custom(f, AG_WRT(0), (ag_rules){.vjp = ag_function(ctx, seed_times_first, &k)}),
        ag_function(ctx, from_guess, root),
        ag_function(ctx, in_a_batch, ag_vmap(f, AG_INTS(0))),
        scalar,
        ag_function(ctx, times_at_one, scalar),
        ag_function(ctx, times_at_one, scan)};
    for (size_t kind = 0; kind < sizeof kinds / sizeof(ag_fn *); kind++) {
        ag_fn *value = ag_compile(kinds[kind]),
              *slope = ag_compile(ag_grad(kinds[kind], AG_WRT(0)));
        ag_fn *sparse = ag_compile(
            ag_sparse_jacobian(kinds[kind], AG_WRT(0), AG_LIST(SCALAR(1)), (ag_sparse_options){0}));
        for (int step = 1; step < 4; step++) {
            k = step;
            cr_expect_eq(at(value, 2), 2 * k, "kind %zu", kind);
            cr_expect_eq(at(slope, 2), k, "kind %zu", kind);
            cr_expect_eq(at(sparse, 2), k, "kind %zu", kind);
        }
    }
}

typedef struct {
    double weight;
    int runs, solves;
} counting;

static ag_tensor *counted(ag_list in, void *user) {
    ((counting *)user)->runs++;
    return ag_mul(in.at[0], ((counting *)user)->weight);
}

Test(user_data, scratch_does_not_make_every_call_record) {
    counting c = {.weight = 2};
    ag_fn *value = ag_compile(ag_function(ctx, counted, &c));
    ag_fn *slope = ag_compile(ag_grad(ag_function(ctx, counted, &c), AG_WRT(0)));
    for (int change = 1; change <= 2; change++, c.weight++) {
        for (int call = 0; call < 10; call++) {
            cr_expect_eq(at(value, 3), 3 * c.weight);
            cr_expect_eq(at(slope, 3), c.weight);
        }
        cr_expect_eq(c.runs, 4 * change);
    }
}

static ag_tensor *counting_solver(ag_list in, void *user) {
    ((counting *)user)->solves++;
    return second_times_first(in, user);
}

static ag_tensor *counted_equation(ag_list in, void *user) {
    recordings++;
    return minus_times_first(in, user);
}

Test(user_data, neither_does_the_scratch_of_code_that_a_plan_calls) {
    counting c = {.weight = 2};
    ag_fn *root = ag_root(ag_function(ctx, counted_equation, &c),
                          ag_function(ctx, counting_solver, &c), (ag_implicit_options){0});
    ag_fn *f = ag_compile(ag_function(ctx, from_guess, root));
    cr_expect_eq(at(f, 3), 6);
    recordings = 0;
    for (int call = 0; call < 9; call++) cr_expect_eq(at(f, 3), 6);
    cr_expect_eq(c.solves, 10);
    cr_expect_eq(recordings, 0);
}

static ag_tensor *plus_time(ag_list in, void *time) {
    return ag_add(in.at[0], (*(double *)time)++);
}

typedef struct {
    double time;
    ag_fn *code;
} clocked;

static ag_tensor *advancing_for_code(ag_list in, void *user) {
    ((clocked *)user)->time++;
    return ag_eval(((clocked *)user)->code, in);
}

Test(user_data, state_that_the_body_advances_is_followed_or_refused) {
    double time = 0;
    clocked c = {0};
    c.code = ag_scalar_function(ctx, AG_BODIES(scalar_times_first), 1, AG_SCALAR, &c);
    ag_fn *steps[] = {ag_function(ctx, plus_time, &time), ag_function(ctx, advancing_for_code, &c)};
    for (int k = 0; k < 2; k++) {
        ag_fn *f = ag_compile(steps[k]);
        for (int call = 1; call < 6; call++) cr_expect_eq(at(f, 1), call);
        f = ag_compile(ag_scan(steps[k], (ag_scan_options){.carried = 1, .steps = 4}));
        EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(1))), AG_ERROR_STATE, "a plan holds only one");
    }
}

static ag_tensor *with_local_data(ag_list in, void *user) {
    double local = 2;
    (void)user;
    return ag_eval(ag_function(ctx, times_first, &local), in);
}

Test(user_data, the_stack_of_a_body_is_not_followed) {
    ag_fn *f = ag_compile(ag_function(ctx, with_local_data, NULL));
    recordings = 0;
    for (int call = 0; call < 3; call++) cr_expect_eq(at(f, 3), 6);
    cr_expect_eq(recordings, 1);
}

typedef struct {
    double numbers[2];
    ag_tensor *wrapped;
    bool refills, wraps;
} parameters;

/* x times twice the second number. */
static ag_tensor *times_wrapped(ag_list in, void *user) {
    parameters *p = user;
    recordings++;
    ag_tensor *w = p->wraps ? ag_wrap(ctx, AG_F64, AG_SHAPE(2), p->numbers) : p->wrapped;
    ag_tensor *y = ag_mul(in.at[0], ag_mul(2, ag_at(w, 1)));
    if (p->refills) p->numbers[1]++;
    return y;
}

Test(user_data, wrapped_memory_is_a_live_input) {
    parameters p = {0};
    p.wrapped = ag_wrap(ctx, AG_F64, AG_SHAPE(2), p.numbers);
    ag_fn *f = ag_function(ctx, times_wrapped, &p);
    ag_fn *twice = ag_scan(f, (ag_scan_options){.carried = 1, .steps = 2});
    ag_fn *value = ag_compile(f), *slope = ag_compile(ag_grad(twice, AG_WRT(0)));
    ag_fn *of_constant = ag_compile(ag_function(ctx, times_at_one, twice));
    for (int k = 0; k < 4; k++) {
        p.numbers[1] = k;
        recordings = 0;
        cr_expect_eq(at(value, 3), 6 * k);
        cr_expect_eq(at(slope, 3), 4 * k * k);
        cr_expect_eq(at(of_constant, 3), 12 * k * k);
        cr_expect_eq(recordings > 0, k == 0);
    }
    p.refills = true;
    EXPECT_ERROR(ag_eval(value, AG_LIST(SCALAR(1))), AG_ERROR_STATE, "changes wrapped memory");
    p.refills = false, p.wraps = true;
    EXPECT_ERROR(ag_eval(value, AG_LIST(SCALAR(1))), AG_ERROR_STATE, "the function itself wraps");
}

static ag_tensor *plus_flipped(ag_list in, void *wrapped) {
    return ag_add(in.at[0], ag_flip(wrapped, 0));
}

Test(user_data, a_slot_may_be_the_memory_that_a_plan_reads) {
    enum { LENGTH = 5000 };
    static double numbers[LENGTH];
    ag_tensor *count = ag_arange(ctx, AG_F64, 0, LENGTH, 1);
    ag_read(count, AG_F64, numbers);
    ag_fn *f =
        ag_compile(ag_function(ctx, plus_flipped, ag_wrap(ctx, AG_F64, AG_SHAPE(LENGTH), numbers)));
    ag_tensor *slot[] = {ag_wrap(ctx, AG_F64, AG_SHAPE(LENGTH), numbers)};
    ag_call(f, AG_LIST(count), AG_OUT(slot));
    EXPECT_SAME(slot[0], ag_full_like(count, LENGTH - 1));
}

static ag_tensor *masked(ag_list in, void *wrapped) {
    return ag_where(ag_gt((ag_tensor *)wrapped, 0), in.at[0], 0);
}

Test(user_data, a_sparsity_pattern_follows_wrapped_memory) {
    double signs[] = {1, -1};
    ag_tensor *x = REALS(1, 1);
    ag_fn *f = ag_function(ctx, masked, ag_wrap(ctx, AG_F64, AG_SHAPE(2), signs));
    f = ag_compile(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0}));
    EXPECT_SAME(ag_eval(f, AG_LIST(x)), REALS(1));
    signs[1] = 1;
    EXPECT_ERROR(ag_eval(f, AG_LIST(x)), AG_ERROR_STATE, "pattern no longer holds");
}

static ag_tensor *plus_draw(ag_list in, void *seed) {
    return ag_add(in.at[0], ag_uniform(seed, AG_F64, AG_SCALAR, 0, 1));
}

Test(user_data, a_seed_may_be_a_live_input) {
    int64_t seed = 0;
    ag_fn *f = ag_function(ctx, plus_draw, ag_wrap(ctx, AG_I64, AG_SCALAR, &seed));
    ag_fn *compiled = ag_compile(f);
    for (; seed < 3; seed++) cr_expect_eq(at(compiled, 0), at(f, 0));
}

Test(user_data, the_checker_finds_a_stale_plan) {
    double k = 1;
    ag_fn *sized = ag_compile(ag_function(ctx, times_first, &k));
    ag_fn *unsized = ag_compile(ag_function(ctx, times_first, (void *)&k));
    cr_expect_eq(at(sized, 2), at(unsized, 2));
    ag_report report;
    for (int step = 1; step < 3; step++) {
        k = step;
        cr_expect_eq(ag_check(sized, AG_WRT(0), AG_LIST(SCALAR(2)), &report), AG_OK);
        cr_expect_eq(report.verdict, AG_PASSED);
        cr_expect_eq(ag_check(unsized, AG_WRT(0), AG_LIST(SCALAR(2)), &report), AG_OK);
        cr_expect_eq(report.cause, k == 1 ? AG_NO_CAUSE : AG_WRONG_PLAN);
    }
    cr_expect(strstr(report.detail, "stale"));
}
