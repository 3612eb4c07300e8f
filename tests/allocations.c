/* Each allocation fails in turn: a clean error, no leak, and a context that works afterwards. */
#include "interop/dlpack.h"
#include "support/bodies.h"
#include "support/compare.h"
#include "support/models.h"
#include "support/subjects.h"

#include <ambigrad/scalar.h>

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long calls, fail_at, outstanding;
} budget;

static void *allocate_until(size_t bytes, void *user) {
    budget *b = user;
    if (++b->calls == b->fail_at) return NULL;
    b->outstanding++;
    return aligned_alloc(64, bytes);
}

static void release_counted(void *memory, size_t bytes, void *user) {
    (void)bytes;
    ((budget *)user)->outstanding--;
    free(memory);
}

/* A program may leave a function here, to go on with it after a failure. */
static driven kept;

typedef double program(ag_ctx *c);

static ag_ctx *context_on(budget *b) {
    kept.f = NULL;
    /* Without a pool, every block comes from the allocator. */
    return ag_ctx_new(&(ag_options){{allocate_until, release_counted, b}, .pool_bytes = 1});
}

/* The work grows with the square of the allocations, so a long program gives a sample of them. */
static long stride_through(long allocations) {
#ifdef __SANITIZE_ADDRESS__
    const long most = 60;
#else
    const long most = 700;
#endif
    return getenv("AG_EXHAUSTIVE") ? 1 : 1 + allocations / most;
}

static void fail_each_allocation(const char *name, program *run) {
    budget whole = {0};
    ag_ctx *c = context_on(&whole);
    double expected = run(c);
    cr_assert_eq(ag_status(c), AG_OK, "%s: %s", name, ag_message(c));
    cr_assert_gt(whole.calls, 5, "%s", name);
    ag_ctx_free(c);
    for (long k = whole.calls, turn = 0; k > 0; k -= stride_through(whole.calls), turn++) {
        budget b = {.fail_at = k};
        run(c = context_on(&b));
        if (ag_status(c) != AG_ERROR_MEMORY)
            cr_assert_fail("%s, allocation %ld: \"%s\"", name, k, ag_message(c));
        ag_clear_error(c);
        bool works = !c || (turn % 8 ? ag_item(ag_exp(ag_number(c, 0))) == 1 : run(c) == expected);
        if (!works) cr_assert_fail("%s, after allocation %ld: \"%s\"", name, k, ag_message(c));
        ag_ctx_free(c);
        if (b.outstanding) cr_assert_fail("%s leaks at allocation %ld", name, k);
    }
}

#define PROGRAM(name)                                                                              \
    static double name(ag_ctx *c);                                                                 \
    Test(allocations, name) { fail_each_allocation(#name, name); }                                 \
    static double name(ag_ctx *c)

static double total(ag_tensor *x) { return ag_item(ag_sum(x, AG_ALL_AXES)); }

static const subject *chosen_subject;
static const driver *chosen_driver;
static bool compiled;

static double run_pair(ag_ctx *c) {
    ag_tensor *x = subject_point(c);
    if (!kept.f) {
        kept = chosen_driver->apply(chosen_subject->make(c), x);
        if (compiled) kept.f = ag_compile(kept.f);
    }
    return total_at(kept, x);
}

/* Each subject meets the nesting that takes all its rules, and each transform some subject, unless
 * AG_EXHAUSTIVE is set. */
static void fail_in_pairs(void) {
    for (int s = 0; s < subject_count; s++)
        for (int d = 0; d < driver_count; d++) {
            chosen_subject = &subjects[s], chosen_driver = &drivers[d];
            if (getenv("AG_EXHAUSTIVE") || strcmp(drivers[d].name, "hvp_of_vmap") == 0 ||
                d % subject_count == s)
                fail_each_allocation(say("%s of %s", drivers[d].name, subjects[s].name).text,
                                     run_pair);
        }
}

Test(allocations, eager_transforms) { fail_in_pairs(); }
Test(allocations, compiled_transforms) { compiled = true, fail_in_pairs(); }

static ag_tensor *ordered_and_turned(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *knots = ag_sort(x, 0, false), *order = ag_argsort(x, 0, true), *top;
    x = ag_interp_cubic(ag_betainc(x, 2, ag_ndtr(x)), knots, ag_cumprod(ag_lbeta(x, 3), 0));
    x = ag_scatter_max(ag_cummax(x, 0), order, ag_scatter(x, order, ag_logcumsumexp(x, 0), 0), 0);
    ag_topk(ag_pad_reflect(ag_pad_wrap(x, 0, 1, 9), 0, 2, 1), 3, 0, &top, NULL);
    x = ag_unsqueeze(ag_so3_log(ag_so3_exp(ag_cross(top, ag_sin(top)))), 0);
    return ag_cross_entropy_ignoring(x, ag_argmax(x, 1, false), -1);
}

PROGRAM(order_tables_and_rotations) {
    ag_fn *gradient = ag_grad(ag_function(c, ordered_and_turned, NULL), AG_WRT(0));
    return total(ag_eval(gradient, AG_LIST(ag_linspace(c, AG_F64, 1, 0.2, 5))));
}

static ag_tensor *large_statistics(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_reshape(in.at[0], AG_SHAPE(-1, 4));
    return ag_norm(ag_add(ag_mean(x, AG_AXES(0)), ag_std(x, AG_AXES(0), 1)), AG_ALL_AXES);
}

PROGRAM(moments) {
    ag_fn *gradient = ag_compile(ag_grad(ag_function(c, large_statistics, NULL), AG_WRT(0)));
    return total(ag_square(ag_eval(gradient, AG_LIST(ag_linspace(c, AG_F64, 1, 2, 16384)))));
}

static ag_tensor *matrix_functions(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0],
              *a = ag_add(ag_matmul(x, ag_transpose(x, 0, 1)), ag_diag_embed(ag_at(x, 0)));
    ag_tensor *values, *vectors, *sign, *logarithm;
    ag_eigh(ag_sqrtm(a), &values, &vectors);
    ag_slogdet(ag_lstsq(ag_inv(a), ag_polar(a)), &sign, &logarithm);
    return ag_sum(
        AG_MATH(vectors * values * det(a) + sign * logarithm, vectors, values, a, sign, logarithm),
        AG_ALL_AXES);
}

/* The larger matrix goes to LAPACK. */
PROGRAM(small_and_large_matrices) {
    ag_fn *gradient = ag_grad(ag_function(c, matrix_functions, NULL), AG_WRT(0));
    double sum = 0;
    for (int64_t n = 3; n <= 33; n += 30)
        sum += total(ag_eval(
            gradient, AG_LIST(ag_uniform(ag_integer(c, 1), AG_F64, AG_SHAPE(n, n), 0.1, 1))));
    return sum;
}

static ag_tensor *signals(ag_list in, void *user) {
    ag_ctx *c = ag_context_of(in.at[0]);
    ag_tensor *x = ag_pad_edge(in.at[0], 0, 1, 3), *line = ag_reshape(x, AG_SHAPE(1, 1, 8));
    ag_tensor *cube = ag_reshape(ag_conv1d(line, ag_narrow(line, 2, 0, 1), (ag_conv1d_options){0}),
                                 AG_SHAPE(1, 1, 2, 2, 2));
    ag_tensor *y =
        ag_reshape(ag_conv3d(cube, cube, (ag_conv3d_options){.padding = {0, 0, 1}}), AG_SHAPE(3));
    y = ag_interp(ag_gammainc(y, ag_gammaincc(2, y)), in.at[0], ag_rms_norm(in.at[0], 0.1));
    y = ag_mul(ag_abs(ag_ifft(ag_rfft(y, 0), 0)), ag_at(ag_searchsorted(in.at[0], y, true), 0));
    return ag_math(c, user, "y", AG_LIST(y));
}

PROGRAM(signals_and_a_formula_from_text) {
    ag_fn *f = ag_function(c, signals, (void *)"sum(y[0:2] ** 2 > 0 ? y : -y)");
    return total(ag_eval(ag_compile(ag_grad(f, AG_WRT(0))), AG_LIST(subject_point(c))));
}

/* Large enough for the passes that lay out stencils, short axes, lookups and rows. */
static ag_tensor *stencil_and_layers(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *padded = ag_pad(ag_sin(x), 0, 1, 1);
    int64_t rows = ag_size(x, 0);
    ag_tensor *smooth = ag_add(ag_narrow(padded, 0, 0, rows), ag_narrow(padded, 0, 2, rows));
    ag_tensor *steps = ag_sub(ag_narrow(x, 0, 1, rows - 1), ag_narrow(x, 0, 0, rows - 1));
    ag_tensor *wide = ag_tanh(ag_matmul(ag_mul(smooth, ag_norm(x, AG_KEEP_AXES(1))), in.at[1]));
    ag_tensor *index = ag_arange(ag_context_of(x), AG_I64, (double)rows - 1, -1, -1);
    wide = ag_index_add(wide, index, ag_index_select(wide, index, 0), 0);
    return ag_add(ag_mean(ag_square(wide), AG_ALL_AXES), ag_sum(ag_square(steps), AG_ALL_AXES));
}

PROGRAM(a_large_plan) {
    ag_fn *f = ag_compile(ag_grad(ag_function(c, stencil_and_layers, NULL), AG_WRT(0, 1)));
    return total(ag_eval(f, AG_LIST(ag_full(c, AG_F32, AG_SHAPE(6000, 3), 0.5),
                                    ag_full(c, AG_F32, AG_SHAPE(3, 16), 0.1))));
}

/* Enough matrices for a plan to take them apart into their components. */
static ag_tensor *small_matrices(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_index_select(in.at[0], in.at[1], 0);
    return AG_MATH(sum(det(matmul(x, cat((sin(narrow(x, 2, 1, 1)), narrow(x, 2, 0, 1)), 2)))), x);
}

PROGRAM(a_plan_of_components) {
    ag_fn *f = ag_compile(ag_grad(ag_function(c, small_matrices, NULL), AG_WRT(0)));
    ag_tensor *x = ag_reshape(ag_linspace(c, AG_F64, 1, 2, 4), AG_SHAPE(1, 2, 2));
    return total(ag_eval(f, AG_LIST(x, ag_zeros(c, AG_I64, AG_SHAPE(512)))));
}

/* Wide enough for its products to leave the loop. */
static ag_tensor *recurrent_cell(ag_list in, void *user) {
    (void)user;
    return ag_add(ag_matmul(in.at[0], in.at[2]), ag_matmul(in.at[1], in.at[2]));
}

static ag_tensor *last_state(ag_list in, void *scan) {
    return ag_sum(ag_eval(scan, in), AG_ALL_AXES);
}

PROGRAM(products_that_leave_a_loop) {
    ag_fn *scan = ag_scan(ag_function(c, recurrent_cell, NULL), (ag_scan_options){1, .scanned = 1});
    ag_fn *f = ag_compile(ag_grad(ag_function(c, last_state, scan), AG_WRT(2)));
    ag_tensor *x = ag_ones(c, AG_F32, AG_SHAPE(3, 2, 32));
    return total(ag_eval(f, AG_LIST(ag_at(x, 0), x, ag_eye(c, AG_F32, 32))));
}

/* Past eight items, the library's temporary lists leave the stack. */
enum { MANY = 9 };

static void each_sine(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    for (int k = 0; k < MANY; k++) out[k] = ag_sin(in.at[in.count - MANY + k]);
}

PROGRAM(many_inputs_and_results) {
    ag_ints all = AG_INTS(0, 1, 2, 3, 4, 5, 6, 7, 8);
    ag_tensor *x = ag_ones(c, AG_F64, AG_SHAPE(1)), *in[2 * MANY], *out[2 * MANY] = {0};
    for (int k = 0; k < 2 * MANY; k++) in[k] = x;
    ag_fn *f = ag_function_n(c, each_sine, MANY, NULL);
    ag_fn *custom = ag_custom(f, all, (ag_rules){.vjp = f});
    ag_fn *mapped = ag_vmap(ag_checkpoint(f), AG_INTS(0, 0, 0, 0, 0, 0, 0, 0, 0));
    ag_fn *loop = ag_scan(f, (ag_scan_options){MANY, .steps = 2});
    ag_call(ag_compile(ag_vjp(custom, all)), (ag_list){in, 2 * MANY}, AG_OUT(out));
    return total(out[MANY]) + total(ag_eval(ag_jvp(mapped, all), (ag_list){in, 2 * MANY})) +
           total(ag_eval(ag_vjp(loop, all), (ag_list){in, 2 * MANY}));
}

/* (x; index; table): a lookup, and a chain that is long enough to be shortened. */
static ag_tensor *table_step(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *entry = ag_index_select(in.at[2], in.at[1], 0);
    for (int k = 0; k < 12; k++) x = ag_add(ag_mul(x, entry), 0.1);
    return x;
}
BODY(is_below_two, ag_lt(ag_at(in.at[0], 0), 2))
BODY(plus_one, ag_add(ag_sin(ag_mul(1e-3, in.at[0])), ag_add(in.at[0], 1)))

static ag_tensor *flowing(ag_list in, void *user) {
    (void)user;
    ag_ctx *c = ag_context_of(in.at[0]);
    ag_fn *grow = ag_function(c, plus_one, NULL);
    ag_fn *loop = ag_while(ag_function(c, is_below_two, NULL), grow, 2000);
    ag_tensor *x = ag_narrow(in.at[0], 0, 0, 2);
    for (int k = 0; k < 6; k++) x = ag_mul(x, ag_flip(x, 0));
    x = ag_eval(ag_scan(ag_function(c, table_step, NULL), (ag_scan_options){1, .scanned = 1}),
                AG_LIST(x, ag_arange(c, AG_I64, 0, 16, 1), in.at[0]));
    return ag_sum(ag_eval(ag_cond(loop, grow), AG_LIST(ag_at(x, 1), x)), AG_ALL_AXES);
}

PROGRAM(loops_and_branches) {
    ag_fn *gradient = ag_compile(ag_grad(ag_function(c, flowing, NULL), AG_WRT(0)));
    return total(ag_eval(gradient, AG_LIST(ag_linspace(c, AG_F64, 0.5, 1, 100))));
}

/* Flows between all pairs of nodes, whose derivatives are cheaper by repeats than by colours. The
 * nodes are numbers, or rows of them. */
static ag_tensor *pair_flows(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0];
    int64_t n = ag_size(x, 0);
    ag_tensor *all =
        ag_broadcast_to(ag_arange(ag_context_of(x), AG_I64, 0, (double)n, 1), AG_SHAPE(n, n));
    ag_tensor *from = ag_reshape(all, AG_SHAPE(-1)),
              *to = ag_reshape(ag_transpose(all, 0, 1), AG_SHAPE(-1));
    ag_tensor *flow = ag_sin(ag_sub(ag_index_select(x, from, 0), ag_index_select(x, to, 0)));
    if (ag_rank(x) > 1) flow = ag_mul(flow, ag_sum(flow, AG_KEEP_AXES(1)));
    return ag_mul(ag_index_add(x, from, flow, 0), x);
}

PROGRAM(sparse_derivatives_by_repeats) {
    ag_tensor *x = ag_linspace(c, AG_F64, 0, 1, 48);
    double sum = 0;
    for (int k = 0; k < 2; k++, x = ag_reshape(x, AG_SHAPE(-1, 3))) {
        ag_sparse_options how = {.triangle = k ? AG_UPPER_TRIANGLE : AG_ALL_ENTRIES};
        ag_fn *f = ag_sparse_jacobian(ag_function(c, pair_flows, NULL), AG_WRT(0), AG_LIST(x), how);
        sum += total(ag_eval(f, AG_LIST(x)));
    }
    return sum;
}

BODY(wide_rows,
     ag_mean(ag_square(ag_softmax(ag_broadcast_to(in.at[0], AG_SHAPE(4096, 4)), 1)), AG_ALL_AXES))

PROGRAM(fused_rows) {
    return total(
        ag_eval(ag_grad(ag_function(c, wide_rows, NULL), AG_WRT(0)), AG_LIST(subject_point(c))));
}

BODY(depthwise, ag_sum(ag_conv2d(in.at[0], in.at[1], (ag_conv_options){.groups = 16}), AG_ALL_AXES))

PROGRAM(convolution_in_single_precision) {
    ag_tensor *x = ag_uniform(ag_integer(c, 1), AG_F32, AG_SHAPE(1, 16, 8, 8), 0, 1);
    ag_tensor *kernel = ag_normal(ag_integer(c, 2), AG_F32, AG_SHAPE(16, 1, 3, 3), 0, 1);
    return total(
        ag_eval(ag_grad(ag_function(c, depthwise, NULL), AG_WRT(0, 1)), AG_LIST(x, kernel)));
}

PROGRAM(modes_by_hand) {
    ag_duals *duals = ag_duals_begin(c);
    ag_tape *tape = ag_tape_begin(c);
    ag_tensor *x = ag_watch(tape, ag_make_dual(duals, subject_point(c), subject_point(c)));
    ag_mark mark = ag_mark_now(c);
    ag_tensor *y = ag_named(ag_mul(ag_sin(x), x), "y");
    ag_collect(mark, AG_LIST(y));
    ag_backward(tape, y, NULL);
    return total(ag_tangent(duals, ag_gradient(tape, x)));
}

PROGRAM(scalar_tape) {
    ag_scalar_tape *tape = ag_scalar_tape_new(c);
    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 1), y = ag_taped_watch(tape, 2);
    for (int k = 0; k < 3000; k++) y = ag_mul(y, x);
    ag_taped_backward(tape, y);
    return ag_taped_gradient(tape, x);
}

/* Repeats with a sum and a branch, and then as many steps of a recurrence as `user` says. */
static void loops_ag_traced(const ag_traced *x, ag_traced *y, void *user) {
    for (int k = 0; k < 700; k++) {
        ag_traced flow = ag_mul(k + 1.0, ag_sin(ag_sub(x[k % 9], x[k % 7])));
        y[k % 9] = ag_add(y[k % 9], flow);
    }
    if (ag_gt(x[1], 0)) y[0] = ag_neg(y[0]);
    for (int k = 0; k < *(int *)user; k++) y[1] = ag_sin(ag_add(y[1], x[k % 9]));
}

PROGRAM(traced_loops) {
    static int steps = 2100;
    ag_fn *f = ag_traced_function(c, AG_TRACED(loops), 9, AG_SHAPE(9), &steps);
    return total(ag_eval(ag_compile(f), AG_LIST(ag_linspace(c, AG_F64, 0, 1, 9))));
}

static void halved_ag_traced(const ag_traced *x, ag_traced *y, AG_UNUSED void *user) {
    for (y[0] = x[0], y[1] = x[1]; ag_gt(y[0], 1);) y[0] = ag_div(y[0], 2);
}

BODY(after_a_sum, ag_eval(user, AG_LIST(ag_add(in.at[0], 1))))

PROGRAM(traced_branches) {
    ag_fn *f = ag_traced_function(c, AG_TRACED(halved), 2, AG_SHAPE(2), NULL);
    ag_tensor *x = ag_linspace(c, AG_F64, 1, 2, 2);
    ag_fn *guarded = ag_compile(ag_function(c, after_a_sum, f));
    ag_fn *in_scan = ag_compile(ag_scan(f, (ag_scan_options){1, .steps = 2}));
    ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0});
    return total(ag_eval(guarded, AG_LIST(x))) + total(ag_eval(guarded, AG_LIST(ag_mul(3, x)))) +
           total(ag_eval(in_scan, AG_LIST(x))) + total(ag_eval(sparse, AG_LIST(x)));
}

BODY(sines, ag_sin(in.at[0]))
BODY(roots_of_relu, ag_sqrt(ag_relu(in.at[0])))

static double checked(ag_fn *f, ag_tensor *x) {
    ag_report report;
    ag_check(f, AG_WRT(0), AG_LIST(x), &report);
    return report.verdict * 100 + report.cause;
}

PROGRAM(a_check_that_passes) {
    return checked(ag_function(c, sines, NULL), ag_ones(c, AG_F32, AG_SCALAR));
}

PROGRAM(a_check_that_explains) {
    return checked(ag_function(c, roots_of_relu, NULL), ag_zeros(c, AG_F64, AG_SCALAR));
}

PROGRAM(a_check_that_fails) {
    ag_fn *f = ag_function(c, sines, NULL);
    return checked(ag_custom(f, AG_WRT(0), (ag_rules){.vjp = f}), ag_ones(c, AG_F64, AG_SCALAR));
}

static const char *sum_alone(void *data, int64_t count, ag_dtype dtype, void *user) {
    return (void)data, (void)count, (void)dtype, user;
}

static const char *largest_alone(int64_t *data, int count, void *user) {
    return sum_alone(data, count, AG_I64, user);
}

static ag_tensor *each_kind_of_series(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *y = ag_tanh(x);
    return ag_prod(ag_div(ag_hypot(x, y), ag_pow(ag_exp(x), y)), AG_ALL_AXES);
}

PROGRAM(taylor_mode_over_a_gradient) {
    ag_fn *gradient = ag_grad(ag_function(c, each_kind_of_series, NULL), AG_WRT(0));
    return total_at((driven){ag_taylor(gradient, AG_WRT(0), 2), 2}, subject_point(c));
}

BODY(long_attention, ag_sum(ag_attention(in.at[0], in.at[0], in.at[0], true), AG_ALL_AXES))

PROGRAM(attention_as_a_sum_over_blocks) {
    ag_tensor *x = ag_unsqueeze(ag_linspace(c, AG_F64, -1, 1, 65), 1);
    ag_fn *gradient = ag_grad(ag_function(c, long_attention, NULL), AG_WRT(0));
    return total(ag_eval(ag_jvp(gradient, AG_WRT(0)), AG_LIST(x, x)));
}

BODY(decay, ag_neg(in.at[0]))

PROGRAM(the_adjoint_of_an_ode) {
    ag_fn *solve = ag_ode(ag_function(c, decay, NULL), (ag_ode_options){"decay", 0.1, 0.1, 0, 0});
    ag_tensor *w = ag_ones(c, AG_F64, AG_SHAPE(2, 13)), *times = ag_linspace(c, AG_F64, 0, 1, 2);
    return total(ag_eval(ag_vjp(solve, AG_WRT(0)), AG_LIST(ag_at(w, 0), times, w)));
}

BODY(switched_off, ag_mul(ag_lt(in.at[1], in.at[0]), in.at[0]))

PROGRAM(a_jump_in_an_ode) {
    ag_fn *solve = ag_ode(ag_function(c, switched_off, NULL), (ag_ode_options){.atol = 10});
    ag_tensor *y = ag_ones(c, AG_F32, AG_SCALAR), *times = ag_linspace(c, AG_F32, 0.99, 1.01, 2);
    return total(ag_eval(ag_jvp(solve, AG_WRT(0)), AG_LIST(y, times, y)));
}

PROGRAM(a_sum_over_ranks) {
    ag_fn *f = ag_sum_over_ranks(ag_function(c, sines, NULL), AG_INTS(0));
    ag_tensor *x = subject_point(c), *out[2] = {0};
    ag_call_on_ranks(c, (ag_ranks){0, sum_alone, largest_alone, NULL},
                     ag_compile(ag_vjp(f, AG_WRT(0))), AG_LIST(x, x), AG_OUT(out));
    return total(out[1]);
}

static ag_tensor *named_sines(ag_list in, void *names) {
    return ag_sum(ag_sin(ag_get(ag_dict_like(names, in), "model.x")), AG_ALL_AXES);
}

PROGRAM(dictionaries_and_safetensors) {
    const char *path = BUILD_FOLDER "/allocations.safetensors";
    ag_dict *state = ag_dict_new(c);
    ag_put(state, ag_split_seed(ag_integer(c, 1), 2), "seed");
    ag_put(state, ag_flip(subject_point(c), 0), "model.x");
    ag_save_safetensors(path, state);
    state = ag_load_safetensors(c, path);
    ag_fn *f = ag_grad(ag_function(c, named_sines, state), ag_dict_wrt(state, "model."));
    ag_dict *part = ag_dict_part(state, "model.");
    return total(
        ag_get(ag_dict_call(ag_compile(f), ag_dict_list(state), (ag_slots){0}, part), "x"));
}

/* (state, slice) -> next state, through a solve and a checked index. */
static ag_tensor *solved_and_sorted(ag_list in, void *user) {
    ag_tensor *matrix = ag_add(ag_diag_embed(ag_exp(in.at[0])), 0.1);
    return ag_sort(sines(AG_LIST(ag_solve(matrix, in.at[1])), user), 0, false);
}

PROGRAM(exported_c) {
    ag_tensor *x = ag_linspace(c, AG_F64, 0.1, 1, 6);
    ag_export_options options = {BUILD_FOLDER, .comment = "a test", .casadi = "g"};
    ag_fn *loop =
        ag_scan(ag_function(c, solved_and_sorted, NULL), (ag_scan_options){1, .steps = 3});
    ag_export_c(ag_jacobian(loop, AG_WRT(1), AG_FORWARD), AG_LIST(x, x), "allocations", options);
    ag_list stages = AG_LIST(ag_ones(c, AG_F64, AG_SHAPE(9, MPC_STAGE)));
    ag_fn *steps = ag_vmap(ag_function(c, quadrotor_step, NULL), AG_INTS(0));
    return ag_export_c(ag_sparse_jacobian(steps, AG_WRT(0), stages, (ag_sparse_options){0}), stages,
                       "allocations", options);
}

PROGRAM(exchange_and_printing) {
    double x[] = {1, 2}, y[2], sum = 0;
    ag_fn *f = ag_compile(ag_function(c, sines, NULL));
    if (!ag_call_arrays(f, AG_INPUTS(AG_1D(x, 2)), AG_OUTPUTS(AG_1D(y, 2)))) sum = y[1];

    const char *path = BUILD_FOLDER "/allocations.npy";
    ag_save_npy(path, ag_flip(subject_point(c), 0));
    DLManagedTensor *managed = ag_to_dlpack(ag_share(c, ag_load_npy(c, path)));
    ag_tensor *back = ag_from_dlpack(c, managed);
    if (managed && !back) managed->deleter(managed);
    ag_write(back, ag_flip(back, 0));
    ag_versioned_dlpack *versioned = ag_to_dlpack_versioned(back, true);
    back = ag_from_dlpack_versioned(c, versioned);
    if (versioned && !back) versioned->deleter(versioned);

    char text[4096];
    FILE *stream = fmemopen(text, sizeof text, "w");
    ag_print(stream, back);
    ag_print_plan(stream, f, AG_LIST(back), AG_PLAN_GRAPHVIZ);
    fclose(stream);
    return sum + ag_item(ag_at(back, 0));
}

/* (u, previous u) -> (next u, u), with a pad, a roll, an interior and a source. */
static void leapfrog(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *u = in.at[0], *left = ag_narrow(ag_pad(u, 1, 1, 0), 1, 0, ag_size(u, 1));
    ag_tensor *inner = ag_pad(ag_square(ag_narrow(u, 1, 1, ag_size(u, 1) - 2)), 1, 1, 1);
    ag_tensor *next = ag_sub(ag_add(ag_mul(left, 0.5), ag_roll(inner, 1, 1)), in.at[1]);
    ag_tensor *at = ag_zeros(ag_context_of(u), AG_I64, AG_SHAPE(1, 1));
    out[0] = ag_scatter_add(next, at, ag_narrow(ag_narrow(u, 0, 0, 1), 1, 0, 1), 1);
    out[1] = u;
}

static ag_tensor *wave_energy(ag_list in, void *scan) {
    return ag_sum(ag_eval(scan, AG_LIST(in.at[0], in.at[0])), AG_ALL_AXES);
}

PROGRAM(stencil_in_a_scan) {
    ag_fn *scan = ag_scan(ag_function_n(c, leapfrog, 2, NULL), (ag_scan_options){2, .steps = 3});
    ag_fn *f = ag_compile(ag_grad(ag_function(c, wave_energy, scan), AG_WRT(0)));
    ag_tensor *u = ag_full(c, AG_F64, AG_SHAPE(70, 64), 0.25);
    return ag_item(ag_sum(ag_eval(f, AG_LIST(u)), AG_ALL_AXES));
}
