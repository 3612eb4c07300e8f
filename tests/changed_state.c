/* What a function reads besides its inputs changes between a call and the backward pass. The
 * derivative is then right, or an error. */
#include "support/fixture.h"
#include "support/nestings.h"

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

enum { CHECKPOINT, SCAN, NESTED, ROOT, MAPPED_ROOT, OF_PLAN, CUSTOM, CUSTOM_JVP, CARRIERS };

/* Each is x -> scaled(x). */
static ag_fn *carrier(int kind, factors *by) {
    ag_fn *f = ag_function(ctx, scaled, by);
    switch (kind) {
    case CHECKPOINT: return ag_checkpoint(f);
    case SCAN: return ag_scan(f, (ag_scan_options){.carried = 1, .steps = 1});
    case NESTED: return ag_checkpoint(carrier(SCAN, by));
    case ROOT:
        f = ag_root(ag_function(ctx, equation, by), f, (ag_implicit_options){0});
        return ag_function(ctx, from_guess, f);
    case MAPPED_ROOT: return ag_function(ctx, of_one_row, ag_vmap(carrier(ROOT, by), AG_INTS(0)));
    case OF_PLAN: return ag_checkpoint(ag_compile(f));
    case CUSTOM: return ag_custom(f, AG_WRT(0), (ag_rules){.vjp = f});
    default: return ag_custom(f, AG_WRT(0), (ag_rules){.jvp = f});
    }
}

typedef struct {
    ag_tape *tape;
    ag_tensor *x, *y;
} taped;

/* At zero, where the results do not tell of a change. */
static taped tape_at_zero(ag_fn *f) {
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, REALS(0, 0));
    return (taped){tape, x, ag_eval(f, AG_LIST(x))};
}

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
    for (int kind = 0; kind < CARRIERS; kind++)
        for (int way = 0; way < 3; way++) {
            factors by = {ag_named(REALS(2, 3), "weights"), 1};
            ag_fn *f = carrier(kind, &by);
            EXPECT_SAME(gradient(tape_at_zero(f)), REALS(2, 3));
            taped t = tape_at_zero(f);
            overwrite(way, by.tensor);
            EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "captures has been overwritten");
            EXPECT_SAME(gradient(tape_at_zero(f)), by.tensor);
        }
}

Test(changed_state, captured_wrapped_memory_that_changed_is_an_error) {
    for (int kind = 0; kind < CARRIERS; kind++) {
        if (kind == OF_PLAN) continue; /* which captures none */
        double numbers[] = {2, 0, 3};
        ag_tensor *all = ag_wrap(ctx, AG_F64, AG_SHAPE(3), numbers);
        factors by = {ag_slice(all, 0, 0, 3, 2), 1};
        taped t = tape_at_zero(carrier(kind, &by));
        numbers[1] = 1;
        EXPECT_SAME(gradient(t), REALS(2, 3));
        t = tape_at_zero(carrier(kind, &by));
        numbers[2] = 1;
        EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "wrapped memory that the function captures");
    }
}

Test(changed_state, a_linearization_notices_what_a_carrier_captures) {
    for (int kind = 0; kind < CARRIERS; kind++) {
        factors by = {REALS(2, 3), 1};
        ag_tensor *y[1] = {0}, *ones = REALS(1, 1);
        ag_linear linear = ag_linearize(carrier(kind, &by), AG_WRT(0), AG_LIST(ones), AG_OUT(y));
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
    for (int kind = 0; kind < OF_PLAN; kind++)
        for (int change = 0; change < 3; change++) {
            model m = {.tensors = {a, change == 1 ? b : a}, .numbers = {1, change == 2 ? 2 : 1}};
            m.layer = carrier(kind, &m.by);
            ag_fn *f = ag_function(ctx, two_layers, &m), *grad = ag_grad(f, AG_WRT(0));
            ag_fn *routes[] = {grad, ag_compile(grad), ag_jacobian(f, AG_WRT(0), AG_REVERSE),
                               ag_hvp(f, AG_WRT(0)), ag_gauss_newton(f, AG_WRT(0))};
            ag_tensor *expected[] = {REALS(4, 9), REALS(0, 0), REALS(52, 117)};
            for (int k = 0; k < 5; k++) {
                ag_tensor *got = ag_eval(routes[k], k < 3 ? AG_LIST(x) : AG_LIST(x, x));
                if (change)
                    EXPECT_ERROR(got, AG_ERROR_STATE, "other results in the backward pass");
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
    EXPECT_ERROR(gradient(t), AG_ERROR_STATE, "captures has been overwritten");
}

static ag_tensor *with_own_factor(ag_list in, void *user) {
    factors *by = user;
    by->tensor = REALS(2, 3);
    return ag_sum(ag_eval(carrier(CHECKPOINT, by), in), AG_ALL_AXES);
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
