/* Identities that hold for every program, on seeded random ones. A failure prints its program. */
#include "support/routes.h"

#include <criterion/criterion.h>
#include <math.h>
#include <omp.h>
#include <string.h>

enum { SMALL_PROGRAMS = 300, LARGE_PROGRAMS = 8, MOST_FAILURES = 3 };

typedef struct {
    program p;
    rng r;
    double tolerance; /* relative to the largest element */
    tensors in;       /* as a route takes them */
    bool failed;
} trial;

typedef struct {
    bool smooth;
    int64_t elements; /* of the large programs */
} demands;

static tensors redrawn_directions(trial *t) {
    tensors in = t->in;
    for (int k = t->p.input_count; k < in.count; k++) in.at[k] = random_like(&t->r, in.at[k]);
    return in;
}

static void for_programs(uint64_t first_seed, demands wanted, void (*property)(trial *t)) {
    for (int k = 0, failures = 0; k < SMALL_PROGRAMS + LARGE_PROGRAMS && failures < MOST_FAILURES;
         k++) {
        bool large = k >= SMALL_PROGRAMS, single = k % 3 == 2;
        /* In f32 a rounding can cross a kink, so only smooth programs are drawn there. */
        program_options options = {.dtype = single ? AG_F32 : AG_F64,
                                   .steps = large ? 12 : 3 + k % 25,
                                   .elements = large         ? wanted.elements
                                               : k % 10 == 0 ? 3 * k
                                                             : 0,
                                   .smooth = wanted.smooth || single,
                                   .strided = k % 4 == 1};
        ag_ctx *ctx = ag_ctx_new(NULL);
        uint64_t seed = first_seed + k;
        trial t = {.p = random_program(ctx, seed, options),
                   .r = {~seed},
                   .tolerance = single ? 3e-4 : 1e-11};
        t.in = joined(program_inputs(&t.p), AG_EMPTY);
        for (int i = 0; i < t.p.wrt_count; i++) t.in.at[t.in.count++] = t.p.inputs[t.p.wrt[i]];
        t.in.at[t.in.count++] = ag_eval(program_function(&t.p), program_inputs(&t.p));
        t.in = redrawn_directions(&t);
        if (!ag_status(ctx)) property(&t);
        if (t.failed || ag_status(ctx)) {
            cr_expect_fail("seed %llu fails %s", (unsigned long long)seed, ag_message(ctx));
            fprintf(stderr, "seed %llu:\n", (unsigned long long)seed);
            program_print(stderr, &t.p);
            failures++;
        }
        program_free(&t.p);
        ag_ctx_free(ctx);
    }
}

static tensors by_route(trial *t, const char *stages, const tensors *in) {
    route_stage memory[MAX_STAGES];
    return call_all(route_function(&t->p, stages, memory), list_of(in));
}

static void expect_same(trial *t, const char *what, tensors got, tensors expected) {
    double scale = 1;
    for (int k = 0; k < expected.count; k++) scale = fmax(scale, largest_part(expected.at[k]));
    for (int k = 0; k < expected.count && !t->failed; k++) {
        phrase why = difference(got.at[k], expected.at[k], 0, t->tolerance * scale);
        if (ag_item(ag_sum(ag_logical_not(ag_isfinite(got.at[k])), AG_ALL_AXES)) > 0)
            why = say("not finite");
        t->failed = why.text[0];
        if (t->failed) cr_expect_fail("route \"%s\", result %d: %s", what, k, why.text);
    }
}

typedef struct {
    double sum, magnitude;
} dot_product;

static dot_product dot(tensors a, ag_tensor *const *b) {
    dot_product d = {0, 0};
    for (int k = 0; k < a.count; k++) {
        ag_tensor *terms = ag_mul(ag_cast(a.at[k], AG_F64), b[k]);
        d.sum += ag_item(ag_sum(terms, AG_ALL_AXES));
        d.magnitude += ag_item(ag_norm(terms, AG_ALL_AXES));
    }
    return d;
}

static void expect_equal_dots(trial *t, dot_product a, dot_product b) {
    t->failed = !(fabs(a.sum - b.sum) <= t->tolerance * (1 + a.magnitude + b.magnitude));
    if (t->failed) cr_expect_fail("%.17g is not %.17g", a.sum, b.sum);
}

static const char *const each_order[] = {"", "f", "r", "rf"};
enum { ORDERS = sizeof each_order / sizeof *each_order };
static const demands any_program = {.elements = 100000};

static void adjoint(trial *t) {
    ag_tensor *const *v = t->in.at + t->p.input_count, *const *w = t->in.at + t->in.count - 1;
    expect_equal_dots(t, dot(by_route(t, "f", &t->in), w), dot(by_route(t, "r", &t->in), v));
}
Test(properties, reverse_mode_is_the_transpose_of_forward_mode) {
    for_programs(1000, any_program, adjoint);
}

static void symmetric(trial *t) {
    tensors other = redrawn_directions(t), product = by_route(t, "rf", &t->in);
    other.at[other.count - 1] = t->in.at[other.count - 1];
    int first = t->p.input_count;
    expect_equal_dots(t, dot(product, other.at + first),
                      dot(by_route(t, "rf", &other), t->in.at + first));
    expect_same(t, "rR", by_route(t, "rR", &t->in), product);
    expect_same(t, "fr", by_route(t, "fr", &t->in), product);
}
/* stop_gradient makes a field that is no gradient, so these programs are smooth. */
Test(properties, hessians_are_symmetric) { for_programs(2000, (demands){true, 100000}, symmetric); }

static tensors moved(trial *t, const char *stages, double step) {
    tensors in = t->in;
    for (int k = 0; k < t->p.wrt_count; k++)
        in.at[t->p.wrt[k]] = ag_add(in.at[t->p.wrt[k]], ag_mul(step, in.at[t->p.input_count + k]));
    return by_route(t, stages, &in);
}

static void like_differences(trial *t) {
    if (ag_dtype_of(t->in.at[0]) == AG_F32) return;
    const double step = 1e-6;
    t->tolerance = 1e-6;
    static const char *const inner[] = {"", "r", "ff"};
    for (int order = 0; order < 3; order++) {
        tensors slope = moved(t, inner[order], step), behind = moved(t, inner[order], -step);
        for (int k = 0; k < slope.count; k++)
            slope.at[k] = ag_div(ag_sub(slope.at[k], behind.at[k]), 2 * step);
        phrase stages = say("%sf", inner[order]);
        expect_same(t, stages.text, by_route(t, stages.text, &t->in), slope);
    }
}
Test(properties, derivatives_match_central_differences) {
    for_programs(3000, (demands){true, 5000}, like_differences);
}

static void mapped(trial *t) {
    enum { LANES = 3 };
    tensors lanes[LANES] = {t->in, t->in, t->in}, batch = t->in;
    int64_t axes[MAX_ARGUMENTS];
    int surely_mapped = (int)random_int(&t->r, 0, batch.count - 1);
    for (int k = 0; k < batch.count; k++) {
        ag_tensor *x = batch.at[k];
        axes[k] = k == surely_mapped || random_chance(&t->r, 0.5) ? random_int(&t->r, 0, ag_rank(x))
                                                                  : AG_UNMAPPED;
        if (axes[k] == AG_UNMAPPED) continue;
        /* Rolling gives other numbers from the same domain. */
        for (int lane = 1; lane < LANES; lane++)
            lanes[lane].at[k] = ag_rank(x) ? ag_roll(x, lane, -1) : ag_div(x, lane + 1);
        batch.at[k] = ag_stack(AG_LIST(x, lanes[1].at[k], lanes[2].at[k]), (int)axes[k]);
    }
    for (int order = 0; order < ORDERS; order++) {
        route_stage memory[MAX_STAGES];
        ag_fn *f = route_function(&t->p, each_order[order], memory);
        tensors all = call_all(ag_vmap(f, (ag_ints){axes, batch.count}), list_of(&batch));
        for (int lane = 0; lane < LANES; lane++) {
            tensors one = all;
            for (int k = 0; k < all.count; k++) one.at[k] = ag_at(all.at[k], lane);
            expect_same(t, each_order[order], one, call_all(f, list_of(&lanes[lane])));
        }
    }
}
Test(properties, vmap_equals_a_loop) { for_programs(4000, (demands){false, 30000}, mapped); }

static void any_strides(trial *t) {
    tensors strided = t->in, contiguous = t->in;
    for (int k = 0; k < t->in.count; k++) {
        strided.at[k] = random_strides(&t->r, t->in.at[k]);
        contiguous.at[k] = ag_copy(t->in.at[k]);
    }
    for (int order = 0; order < ORDERS; order++)
        expect_same(t, each_order[order], by_route(t, each_order[order], &strided),
                    by_route(t, each_order[order], &contiguous));
}
Test(properties, strided_equals_contiguous) { for_programs(5000, any_program, any_strides); }

/* Products split their sums as their libraries choose; all else must agree to the bit. */
static bool has_product(const program *p) {
    for (int k = 0; k < p->step_count; k++)
        if (strstr(p->steps[k].op, "matmul") || strstr(p->steps[k].op, "conv")) return true;
    return false;
}

static void any_threads(trial *t) {
    if (!has_product(&t->p)) t->tolerance = 0;
    static const char *const stages[] = {"", "f", "r", "rf", "c", "rc"};
    for (size_t k = 0; k < sizeof stages / sizeof *stages; k++) {
        omp_set_num_threads(1);
        tensors alone = by_route(t, stages[k], &t->in);
        omp_set_num_threads(2);
        expect_same(t, stages[k], by_route(t, stages[k], &t->in), alone);
    }
}
Test(properties, one_thread_equals_two) {
    for_programs(6000, (demands){false, 200000}, any_threads);
}

static void planned(trial *t) {
    /* The second call has other numbers, which a plan that froze the first ones would miss. */
    tensors other = redrawn_directions(t);
    other.at[0] = ag_mul(0.9, other.at[0]);
    for (int order = 0; order < ORDERS; order++) {
        route_stage memory[MAX_STAGES];
        ag_fn *eager = route_function(&t->p, each_order[order], memory), *plan = ag_compile(eager);
        tensors results = call_all(plan, list_of(&t->in));
        expect_same(t, each_order[order], results, call_all(eager, list_of(&t->in)));
        for (int k = 0; k < results.count; k++)
            results.at[k] = random_strides(&t->r, results.at[k]);
        ag_call(plan, list_of(&other), (ag_slots){results.at, results.count});
        expect_same(t, each_order[order], results, call_all(eager, list_of(&other)));
    }
    expect_same(t, "crf", by_route(t, "crf", &t->in), by_route(t, "rf", &t->in));
}
Test(properties, a_plan_equals_eager) { for_programs(7000, any_program, planned); }

typedef struct {
    ag_fn *f;
    ag_list in;
} closed_call;

static void call_on_captured(ag_list in, ag_tensor **out, void *user) {
    const closed_call *call = user;
    (void)in;
    ag_call(call->f, call->in, (ag_slots){out, ag_result_count(call->f)});
}

/* Wraps memory of its own, which holds zeros while the plan is recorded. */
static void live_inputs(trial *t) {
    tensors wrapped = t->in, memory = t->in;
    for (int k = 0; k < t->in.count; k++) {
        ag_tensor *x = memory.at[k] = ag_copy(t->in.at[k]);
        wrapped.at[k] = ag_wrap(t->p.ctx, ag_dtype_of(x), ag_shape_of(x), (void *)ag_data(x));
    }
    for (int k = 0; k < ORDERS; k++) {
        route_stage stages[MAX_STAGES];
        closed_call call = {route_function(&t->p, each_order[k], stages), list_of(&wrapped)};
        ag_fn *f =
            ag_compile(ag_function_n(t->p.ctx, call_on_captured, ag_result_count(call.f), &call));
        for (int j = 0; j < t->in.count; j++) ag_write(memory.at[j], ag_zeros_like(memory.at[j]));
        call_all(f, AG_LIST(t->in.at[0]));
        for (int j = 0; j < t->in.count; j++) ag_write(memory.at[j], t->in.at[j]);
        expect_same(t, each_order[k], call_all(f, AG_LIST(t->in.at[0])),
                    by_route(t, each_order[k], &t->in));
    }
}
Test(properties, a_plan_reads_captured_wrapped_memory_as_it_reads_inputs) {
    for_programs(9000, any_program, live_inputs);
}
