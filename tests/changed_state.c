/* What a function reads besides its inputs changes between a call and the backward pass. The
 * derivative is then right, or an error. */
#include "support/fixture.h"
#include "support/nestings.h"

#include <ambigrad/scalar.h>

SUITE_WITH_CONTEXT(changed_state);

typedef struct {
    ag_tensor *tensor;
    double number;
} factors;

static ag_tensor *scaled(ag_list in, void *user) {
    const factors *by = user;
    return ag_mul(ag_mul(in.at[in.count - 1], by->tensor), by->number);
}

/* (x, p) -> x - scaled(p) */
static ag_tensor *equation(ag_list in, void *user) { return ag_sub(in.at[0], scaled(in, user)); }

static ag_tensor *from_guess(ag_list in, void *root) {
    return ag_eval(root, AG_LIST(ag_zeros_like(in.at[0]), in.at[0]));
}

static ag_tensor *of_one_row(ag_list in, void *f) {
    return ag_at(ag_eval(f, AG_LIST(ag_unsqueeze(in.at[0], 0))), 0);
}

enum { CHECKPOINT, SCAN, NESTED, ROOT, MAPPED_ROOT, OF_PLAN, CUSTOM, CUSTOM_JVP, KINDS };

/* Each is x -> scaled(x). */
static ag_fn *calling_back(int kind, factors *by) {
    ag_fn *f = ag_function(ctx, scaled, by);
    switch (kind) {
    case CHECKPOINT: return ag_checkpoint(f);
    case SCAN: return ag_scan(f, (ag_scan_options){.carried = 1, .steps = 1});
    case NESTED: return ag_checkpoint(calling_back(SCAN, by));
    case ROOT:
        f = ag_root(ag_function(ctx, equation, by), f, (ag_implicit_options){0});
        return ag_function(ctx, from_guess, f);
    case MAPPED_ROOT:
        return ag_function(ctx, of_one_row, ag_vmap(calling_back(ROOT, by), AG_INTS(0)));
    case OF_PLAN: return ag_checkpoint(ag_compile(f));
    case CUSTOM: return ag_custom(f, AG_WRT(0), (ag_rules){.vjp = f});
    default: return ag_custom(f, AG_WRT(0), (ag_rules){.jvp = f});
    }
}

typedef struct {
    ag_tape *tape;
    ag_tensor *x, *y;
} taped;

static taped tape_at(ag_fn *f, ag_tensor *x) {
    ag_tape *tape = ag_tape_begin(ctx);
    x = ag_watch(tape, x);
    return (taped){tape, x, ag_eval(f, AG_LIST(x))};
}

/* Where the results do not tell of a change. */
static taped tape_at_zero(ag_fn *f) { return tape_at(f, REALS(0, 0)); }

static ag_tensor *gradient(taped t) {
    ag_backward(t.tape, t.y, NULL);
    return ag_gradient(t.tape, t.x);
}

static ag_tensor *first_input(ag_list in, void *user) {
    (void)user;
    return in.at[0];
}

static void overwrite(int way, ag_tensor *target) {
    if (way == 0) ag_write(ag_at(target, 1), SCALAR(7));
    if (way == 1) ag_add(ag_into(target, target), 1);
    if (way == 2)
        ag_call(ag_function(ctx, first_input, NULL), AG_LIST(REALS(5, 7)), (ag_slots){&target, 1});
}

Test(changed_state, a_captured_tensor_that_was_overwritten_is_an_error) {
    for (int kind = 0; kind < KINDS; kind++)
        for (int way = 0; way < 3; way++) {
            factors by = {ag_named(REALS(2, 3), "weights"), 1};
            ag_fn *f = calling_back(kind, &by);
            EXPECT_SAME(gradient(tape_at_zero(f)), REALS(2, 3));
            taped t = tape_at_zero(f);
            overwrite(way, by.tensor);
            EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat the first");
            EXPECT_SAME(gradient(tape_at_zero(f)), by.tensor);
        }
}

Test(changed_state, captured_wrapped_memory_that_changed_is_an_error) {
    for (int kind = 0; kind < KINDS; kind++) {
        double numbers[] = {2, 0, 3};
        ag_tensor *all = ag_wrap(ctx, AG_F64, AG_SHAPE(3), numbers);
        factors by = {ag_slice(all, 0, 0, 3, 2), 1};
        taped t = tape_at_zero(calling_back(kind, &by));
        numbers[1] = 1;
        EXPECT_SAME(gradient(t), REALS(2, 3));
        t = tape_at_zero(calling_back(kind, &by));
        numbers[2] = 1;
        EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat the first");
    }
}

Test(changed_state, a_linearization_notices_what_a_function_captures) {
    for (int kind = 0; kind < KINDS; kind++) {
        factors by = {REALS(2, 3), 1};
        ag_tensor *y[1] = {0}, *ones = REALS(1, 1);
        ag_linear linear =
            ag_linearize(calling_back(kind, &by), AG_WRT(0), AG_LIST(ones), AG_OUT(y));
        by.number = 10;
        EXPECT_SAME(ag_eval(linear.jvp, AG_LIST(ones)), REALS(2, 3));
        EXPECT_SAME(ag_eval(linear.vjp, AG_LIST(ones)), REALS(2, 3));
        overwrite(0, by.tensor);
        for (int mode = 0; mode < 2; mode++) {
            ag_tensor *product = ag_eval(mode ? linear.vjp : linear.jvp, AG_LIST(ones));
            if (product)
                EXPECT_SAME(product, REALS(2, 3));
            else
                EXPECT_ERROR(product, AG_ERROR_STATE, "overwritten");
        }
    }
}

typedef struct {
    factors by;
    ag_fn *layer;
    ag_tensor *tensors[2];
    double numbers[2];
} model;

static ag_tensor *two_layers(ag_list in, void *user) {
    model *m = user;
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 2; k++) {
        m->by = (factors){m->tensors[k], m->numbers[k]};
        x = ag_eval(m->layer, AG_LIST(x));
    }
    return ag_sum(x, AG_ALL_AXES);
}

Test(changed_state, user_data_that_changed_is_an_error) {
    ag_tensor *a = REALS(2, 3), *b = REALS(2, 4), *x = REALS(1, 1);
    for (int kind = 0; kind < KINDS; kind++)
        for (int change = 0; change < 3; change++) {
            model m = {.tensors = {a, change == 1 ? b : a}, .numbers = {1, change == 2 ? 2 : 1}};
            m.layer = calling_back(kind, &m.by);
            ag_fn *f = ag_function(ctx, two_layers, &m), *grad = ag_grad(f, AG_WRT(0));
            ag_fn *routes[] = {grad, ag_compile(grad), ag_jacobian(f, AG_WRT(0), AG_REVERSE),
                               ag_hvp(f, AG_WRT(0)), ag_gauss_newton(f, AG_WRT(0))};
            ag_tensor *expected[] = {REALS(4, 9), REALS(0, 0), REALS(52, 117)};
            for (int k = 0; k < 5; k++) {
                ag_tensor *got = ag_eval(routes[k], k < 3 ? AG_LIST(x) : AG_LIST(x, x));
                if (change)
                    EXPECT_ERROR(got, AG_ERROR_STATE, "does not repeat the first");
                else
                    EXPECT_SAME(got, expected[k < 3 ? 0 : k - 2]);
            }
        }
}

static ag_tensor *noisy(ag_list in, void *user) {
    ag_tensor *seed = ag_integer(ctx, (*(int64_t *)user)++);
    return ag_mul(in.at[0], ag_uniform(seed, AG_F64, AG_SCALAR, 0, 1));
}

Test(changed_state, a_body_that_is_not_deterministic_is_an_error) {
    int64_t seed = 0;
    ag_fn *f = ag_grad(ag_checkpoint(ag_function(ctx, noisy, &seed)), AG_WRT(0));
    EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(1))), AG_ERROR_STATE, "must be deterministic");
}

Test(changed_state, user_data_counts_even_where_the_results_hide_it) {
    for (int kind = 0; kind < KINDS; kind++) {
        factors by = {REALS(2, 3), 1};
        taped t = tape_at_zero(calling_back(kind, &by));
        by.number = 2;
        EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat the first");
    }
}

Test(changed_state, the_data_of_a_rule_alone_must_not_change) {
    factors by = {REALS(2, 3), 1};
    ag_fn *f = ag_custom(ag_function(ctx, first_input, NULL), AG_WRT(0),
                         (ag_rules){.vjp = ag_function(ctx, scaled, &by)});
    for (int checkpoints = 0; checkpoints < 3; checkpoints++, f = ag_checkpoint(f)) {
        taped t = tape_at_zero(f);
        by.number++;
        EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat the first");
        EXPECT_SAME(gradient(tape_at_zero(f)), ag_mul(by.tensor, by.number));
    }
}

static ag_tensor *exponential(ag_list in, void *user) { return (void)user, ag_exp(in.at[0]); }
static ag_tensor *seed_times_itself(ag_list in, void *f) {
    return ag_mul(in.at[2], ag_eval(*(ag_fn **)f, AG_LIST(in.at[0])));
}

Test(changed_state, a_rule_may_call_its_own_function) {
    ag_fn *f = NULL;
    f = ag_custom(ag_function(ctx, exponential, NULL), AG_WRT(0),
                  (ag_rules){.vjp = ag_function(ctx, seed_times_itself, &f)});
    EXPECT_SAME(gradient(tape_at_zero(ag_checkpoint(f))), REALS(1, 1));
}

Test(changed_state, a_random_function_may_have_a_rule) {
    int64_t seed = 0;
    factors by = {REALS(2, 3), 1};
    ag_fn *f = ag_custom(ag_function(ctx, noisy, &seed), AG_WRT(0),
                         (ag_rules){.vjp = ag_function(ctx, scaled, &by)});
    EXPECT_SAME(gradient(tape_at_zero(f)), REALS(2, 3));
    cr_expect_eq(seed, 1);
}

/* Its value is the same in every run, and its slope is not. */
static ag_tensor *alternating(ag_list in, void *runs) {
    return ag_at(ag_square(in.at[0]), (*(int *)runs)++ % 2);
}

Test(changed_state, a_body_that_alternates_is_an_error) {
    int runs = 0;
    ag_fn *f = ag_grad(ag_checkpoint(ag_function(ctx, alternating, &runs)), AG_WRT(0));
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(1, 1))), AG_ERROR_STATE, "does not repeat the first");
}

/* Every other run computes something that does not reach the result. */
static ag_tensor *logging(ag_list in, void *runs) {
    if ((*(int *)runs)++ % 2) ag_item(ag_sum(in.at[0], AG_ALL_AXES));
    return ag_sum(ag_square(in.at[0]), AG_ALL_AXES);
}

Test(changed_state, a_checkpoint_runs_twice_and_may_keep_a_log) {
    int runs = 0;
    ag_fn *f = ag_grad(ag_checkpoint(ag_compile(ag_function(ctx, logging, &runs))), AG_WRT(0));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1, 2))), REALS(2, 4));
    cr_expect_eq(runs, 2);
}

/* Under a tape it rounds differently, as a compiled function may. */
static ag_tensor *third(ag_list in, void *user) {
    (void)user;
    return ag_is_tracked(in.at[0]) ? ag_mul(in.at[0], 1.0 / 3) : ag_div(in.at[0], 3);
}

static void third_and_itself(ag_list in, ag_tensor **out, void *user) {
    out[0] = third(in, user), out[1] = in.at[0];
}

Test(changed_state, other_rounding_under_a_tape_is_no_error) {
    ag_fn *f = ag_checkpoint(ag_function(ctx, third, NULL));
    ag_tensor *five = SCALAR(5);
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(five)), SCALAR(1.0 / 3));
    EXPECT_SAME(ag_eval(ag_gauss_newton(f, AG_WRT(0)), AG_LIST(five, five)), SCALAR(5.0 / 9));
    f = ag_checkpoint(ag_function_n(ctx, third_and_itself, 2, NULL));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(f, ag_function_n(ctx, third_and_itself, 2, NULL),
                                                AG_LIST(five), AG_WRT(0), 3, 1e-14));
}

static ag_tensor *through_scratch(ag_list in, void *user) {
    ag_write(((factors *)user)->tensor, REALS(2, 3));
    return scaled(in, user);
}

Test(changed_state, a_body_may_fill_its_own_scratch) {
    factors by = {REALS(0, 0), 1};
    ag_fn *filling = ag_function(ctx, through_scratch, &by);
    taped t = tape_at_zero(ag_checkpoint(filling));
    overwrite(1, by.tensor);
    EXPECT_SAME(gradient(t), REALS(2, 3));
    ag_fn *f = ag_custom(filling, AG_WRT(0), (ag_rules){.vjp = ag_function(ctx, scaled, &by)});
    EXPECT_SAME(gradient(tape_at_zero(f)), REALS(2, 3));
    t = tape_at_zero(f);
    overwrite(1, by.tensor);
    EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat the first");
}

static ag_tensor *with_own_factor(ag_list in, void *user) {
    factors *by = user;
    by->tensor = REALS(2, 3);
    return ag_sum(ag_eval(calling_back(CHECKPOINT, by), in), AG_ALL_AXES);
}

Test(changed_state, a_captured_tensor_outlives_the_body_that_made_it) {
    factors by = {NULL, 1};
    ag_fn *f = ag_grad(ag_function(ctx, with_own_factor, &by), AG_WRT(0));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1, 1))), REALS(2, 3));
    EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(REALS(1, 1))), REALS(2, 3));
}

enum { LENGTH = 1 << 14, BATCHES = 20 };

typedef struct {
    double numbers[LENGTH];
    ag_tensor *wrapped;
    bool refills;
} buffer;

/* The sum over k of (k + 1) x², if the buffer is refilled. */
static ag_tensor *over_batches(ag_list in, void *user) {
    buffer *b = user;
    ag_tensor *sum = SCALAR(0), *batch = b->wrapped ? b->wrapped : in.at[1];
    for (int k = 0; k < BATCHES; k++) {
        b->numbers[0] = b->refills ? k + 1 : 1;
        sum = ag_add(sum, ag_matmul(batch, ag_broadcast_to(ag_square(in.at[0]), AG_SHAPE(LENGTH))));
    }
    return sum;
}

Test(changed_state, a_body_may_refill_wrapped_memory) {
    static buffer b = {.refills = true};
    const double total = BATCHES * (BATCHES + 1);
    ag_fn *f = ag_function(ctx, over_batches, &b);
    ag_tensor *one = SCALAR(1);
    for (int64_t step = 1; step >= -1; step -= 2) {
        double *start = step > 0 ? b.numbers : b.numbers + LENGTH - 1;
        b.wrapped = ag_wrap_as(ctx, AG_F64, AG_SHAPE(LENGTH), start, (ag_layout){.strides = &step});
        EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(one)), SCALAR(total));
        EXPECT_SAME(ag_eval(ag_grad(ag_checkpoint(f), AG_WRT(0)), AG_LIST(one)), SCALAR(total));
        EXPECT_SAME(ag_eval(ag_hessian(f, AG_WRT(0)), AG_LIST(one)), SCALAR(total));
        EXPECT_SAME(ag_eval(ag_gauss_newton(f, AG_WRT(0)), AG_LIST(one, one)),
                    SCALAR(total * total));
    }
}

static size_t peak_of_gradient(buffer *b, ag_tensor *input) {
    ag_fn *grad = ag_grad(ag_function(ctx, over_batches, b), AG_WRT(0));
    ag_reset_peak(ctx);
    EXPECT_SAME(ag_eval(grad, AG_LIST(SCALAR(1), input)), SCALAR(2 * BATCHES));
    return ag_memory(ctx).peak_bytes;
}

Test(changed_state, a_tape_copies_an_unchanged_array_once_and_an_input_never) {
    static buffer b = {.numbers = {1}};
    ag_tensor *wrapped = ag_wrap(ctx, AG_F64, AG_SHAPE(LENGTH), b.numbers), *own = ag_copy(wrapped);
    size_t least = peak_of_gradient(&b, own);
    cr_expect_lt(peak_of_gradient(&b, wrapped), least + sizeof b.numbers / 2);
    b.wrapped = wrapped;
    cr_expect_lt(peak_of_gradient(&b, own), least + 2 * sizeof b.numbers);
}

Test(changed_state, a_gradient_shares_no_memory_with_another_or_with_the_cotangent) {
    for (int direct = 0; direct < 2; direct++) {
        double seed[] = {1, 2};
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *a = ag_watch(tape, REALS(0, 0)), *b = ag_watch(tape, REALS(0, 0));
        ag_tensor *sum = ag_add(a, b);
        ag_backward(tape, direct ? sum : ag_exp(sum), ag_wrap(ctx, AG_F64, AG_SHAPE(2), seed));
        seed[0] = 9;
        overwrite(1, ag_gradient(tape, a));
        EXPECT_SAME(ag_gradient(tape, b), REALS(1, 2));
    }
}

Test(changed_state, the_reduction_of_a_batch_of_one_is_no_view) {
    ag_tensor *(*const reductions[])(ag_tensor *, ag_axes) = {ag_sum, ag_mean, ag_prod, ag_max};
    for (int k = 0; k < 4; k++) {
        ag_tensor *batch = MATRIX(1, 2, 3), *y = reductions[k](batch, AG_AXES(0));
        overwrite(1, batch);
        EXPECT_SAME(y, REALS(2, 3));
    }
}

/* y = k x, as scalar code and as foreign code. */
AG_BODY(times_datum, *y = ag_mul(*(double *)user, x[0]);)

static int datum_value(const double *x, double *y, void *k) { return *y = *(double *)k * *x, 0; }
static int datum_slope(const double *x, double *slope, void *k) {
    return (void)x, *slope = *(double *)k, 0;
}

static ag_fn *c_code(bool foreign, double *k) {
    if (!foreign) return ag_scalar_function(ctx, AG_BODIES(times_datum), 1, AG_SCALAR, k);
    ag_extern_callbacks code = {
        .inputs = 1, .value = datum_value, .jacobian = datum_slope, .user = k};
    return ag_set_user_size(ag_extern(ctx, code), sizeof *k);
}

typedef struct {
    double datum;
    ag_fn *term;
} terms;

static ag_tensor *three_terms(ag_list in, void *user) {
    terms *t = user;
    ag_tensor *sum = SCALAR(0);
    for (int k = 1; k <= 3; k++) t->datum = k, sum = ag_add(sum, ag_eval(t->term, in));
    return sum;
}

Test(changed_state, c_code_in_a_loop_over_data_is_right_or_an_error) {
    for (int foreign = 0; foreign < 2; foreign++) {
        terms t = {0};
        t.term = c_code(foreign, &t.datum);
        ag_fn *f = ag_function(ctx, three_terms, &t), *grad = ag_grad(f, AG_WRT(0));
        ag_fn *value = ag_compile(f), *slope = ag_compile(grad);
        for (int x = 0; x < 3; x++) {
            ag_fn *calling_twice = foreign ? grad : ag_hessian(f, AG_WRT(0));
            EXPECT_ERROR(ag_eval(calling_twice, AG_LIST(SCALAR(x))), AG_ERROR_STATE,
                         "does not repeat");
            if (!foreign) EXPECT_SAME(ag_eval(grad, AG_LIST(SCALAR(x))), SCALAR(6));
            EXPECT_SAME(ag_eval(value, AG_LIST(SCALAR(x))), SCALAR(6 * x));
            t.datum = 7;
            EXPECT_SAME(ag_eval(slope, AG_LIST(SCALAR(x))), SCALAR(6));
        }
    }
}

Test(changed_state, a_linearization_of_c_code_notices_its_data) {
    for (int foreign = 0; foreign < 2; foreign++) {
        double k = 2;
        ag_tensor *y[1] = {0}, *one = SCALAR(1);
        ag_linear at = ag_linearize(c_code(foreign, &k), AG_WRT(0), AG_LIST(one), AG_OUT(y));
        ag_fn *products[] = {at.jvp, at.vjp, ag_compile(at.vjp)};
        for (int j = 0; j < 3; j++) EXPECT_SAME(ag_eval(products[j], AG_LIST(one)), SCALAR(2));
        k = 3;
        for (int j = 0; j < 3; j++) {
            ag_tensor *product = ag_eval(products[j], AG_LIST(one));
            if (foreign) /* whose Jacobian was taken at the point */
                EXPECT_SAME(product, SCALAR(2));
            else
                EXPECT_ERROR(product, AG_ERROR_STATE, "does not repeat");
        }
    }
}

static double stiffness;
AG_KERNEL(spring, *y = ag_mul(stiffness, ag_square(x[0]));)

Test(changed_state, a_kernel_sees_the_present_state_and_its_derivative_the_same) {
    ag_fn *f = ag_map(ctx, AG_MAPPED(spring), 1, 1);
    for (int64_t length = 1; length <= LENGTH; length *= LENGTH)
        for (int k = 1; k <= 3; k++) {
            ag_tensor *x = ag_full(ctx, AG_F64, AG_SHAPE(length), 3);
            stiffness = k;
            EXPECT_SAME(ag_eval(f, AG_LIST(x)), ag_full_like(x, 9 * k));
            taped t = tape_at(f, x);
            if (k == 3) stiffness = 10;
            if (k == 3 && length > 1)
                EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "does not repeat");
            else
                EXPECT_SAME(gradient(t), ag_full_like(x, 6 * k));
        }
}
