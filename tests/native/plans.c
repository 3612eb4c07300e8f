/* Whole plans give the same results with native code as with the interpreter. */
#include "pages.h"
#include "support/routes.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void choose_back_end(bool native) {
    cr_assert((native ? unsetenv("AG_BACKEND") : setenv("AG_BACKEND", "interpreter", 1)) == 0);
}

/* Programs of all ops, whose results may differ by rounding. */

static void plant_special_values(rng *r, program *p) {
    for (int k = 0; k < p->wrt_count; k++) {
        ag_tensor **x = &p->inputs[p->wrt[k]];
        ag_tensor *special = ag_full_like(*x, special_value(r));
        *x = random_strides(r, ag_where(ag_gt(random_like(r, *x), 0.9), special, *x));
    }
}

/* How far the results move when each input moves by a rounding error. An unrolled solve rounds in
 * its own way, so near a singular matrix it can be no closer than that. */
static double conditioning(ag_fn *f, tensors in, const program *p, const tensors *results) {
    rng r = {1};
    for (int k = 0; k < p->wrt_count; k++) {
        ag_tensor **x = &in.at[p->wrt[k]];
        double rounding = ag_dtype_of(*x) == AG_F32 ? FLT_EPSILON : DBL_EPSILON;
        *x = ag_mul(*x, ag_add(1, ag_mul(2 * rounding, ag_sign(random_like(&r, *x)))));
    }
    tensors moved = call_all(f, list_of(&in));
    double most = 0;
    for (int k = 0; k < results->count; k++)
        most = fmax(most, largest_part(ag_sub(moved.at[k], results->at[k])));
    return most;
}

static bool solves(const program *p) {
    for (int k = 0; k < p->step_count; k++)
        if (strcmp(p->steps[k].op, "solve") == 0) return true;
    return false;
}

static phrase compare_route(program *p, rng *r, const char *stages, double tolerance) {
    tensors in = joined(program_inputs(p), AG_EMPTY), results[2];
    for (int k = 0; k < p->wrt_count; k++) in.at[in.count++] = random_like(r, p->inputs[p->wrt[k]]);
    in.at[in.count++] = random_like(r, ag_eval(program_function(p), program_inputs(p)));
    route_stage memory[2][MAX_STAGES];
    double noise = 0;
    for (int native = 0; native < 2; native++) {
        choose_back_end(native);
        ag_fn *f = route_function(p, stages, memory[native]);
        results[native] = call_all(f, list_of(&in));
        if (!native && solves(p)) noise = conditioning(f, in, p, &results[0]);
    }
    if (ag_status(p->ctx)) return say("%s", ag_message(p->ctx));
    double scale = 1;
    for (int k = 0; k < results[0].count; k++) scale = fmax(scale, largest_part(results[0].at[k]));
    phrase why = {""};
    for (int k = 0; k < results[0].count && !why.text[0]; k++)
        why = difference(results[1].at[k], results[0].at[k], 0, fmax(tolerance * scale, noise));
    return why;
}

Test(plans, programs_of_all_ops) {
    static const char *const routes[] = {"c", "rc", "fc", "rfc"};
    int with_special_values = 0;
    for (int seed = 0; seed < 240; seed++) {
        ag_ctx *ctx = ag_ctx_new(NULL);
        rng r = {~(uint64_t)seed};
        bool single = seed % 3 == 0;
        /* In f32 a rounding can cross a kink, so only smooth programs are drawn there. */
        program p =
            random_program(ctx, seed,
                           (program_options){single ? AG_F32 : AG_F64, 3 + seed % 25,
                                             seed % 5 ? 0 : 4 * seed, single, seed % 7 < 3});
        if (seed % 11 < 6) {
            program plain = p;
            plant_special_values(&r, &p);
            /* A factorisation refuses them. */
            if (ag_eval(program_function(&p), program_inputs(&p)))
                with_special_values++;
            else
                ag_clear_error(ctx), p = plain;
        }
        phrase why = compare_route(&p, &r, routes[seed % 4], single ? 1e-4 : 1e-12);
        if (why.text[0]) program_print(stderr, &p);
        cr_assert(!why.text[0], "seed %d, route %s: %s", seed, routes[seed % 4], why.text);
        program_free(&p);
        ag_ctx_free(ctx);
    }
    cr_expect(with_special_values > 100, "%d", with_special_values);
}

/* Elementwise programs on powers of two, in which nothing rounds. */

enum { INPUTS = 6, STEPS = 14, RESULTS = 2 };

static ag_tensor *exact_step(rng *r, ag_tensor *x, ag_tensor *y, ag_tensor *power) {
    static ag_tensor *(*const unary[])(ag_tensor *) = {ag_neg,   ag_abs,  ag_relu, ag_sign,
                                                       ag_floor, ag_ceil, ag_round};
    static ag_tensor *(*const binary[])(ag_tensor *, ag_tensor *) = {ag_add, ag_sub, ag_maximum,
                                                                     ag_minimum};
    static ag_tensor *(*const tests[])(ag_tensor *, ag_tensor *) = {ag_eq, ag_ne, ag_lt,
                                                                    ag_le, ag_gt, ag_ge};
    switch (random_int(r, 0, 9)) {
    case 0: return RANDOM_ITEM(r, unary)(x);
    case 1: return ag_leaky_relu(x, 0.25);
    case 2: return ag_mul(x, power);
    case 3: return ag_chain(power, ag_abs(x)); /* see `product` in random_kernel.c */
    case 4: return ag_div(x, power);
    case 5: return ag_where(RANDOM_ITEM(r, tests)(y, power), x, y);
    case 6: return ag_mul(x, ag_cast(RANDOM_ITEM(r, tests)(y, power), ag_dtype_of(x)));
    default: return RANDOM_ITEM(r, binary)(x, y);
    }
}

/* The first input has the whole shape. */
static ag_tensor *exact_program(ag_list in, void *seed) {
    rng r = {*(int *)seed};
    ag_tensor *value[INPUTS + STEPS];
    for (int k = 0; k < INPUTS; k++) value[k] = in.at[(k + 1) % INPUTS];
    for (int k = INPUTS; k < INPUTS + STEPS; k++) {
        ag_tensor *y = value[random_int(&r, 0, k - 1)];
        ag_tensor *power = in.at[random_int(&r, 0, INPUTS - 1)];
        value[k] = exact_step(&r, value[k - 1], y, power);
    }
    return value[INPUTS + STEPS - 1];
}

static ag_tensor *sum_of_exact_program(ag_list in, void *seed) {
    return ag_sum(exact_program(in, seed), AG_ALL_AXES);
}

/* A tensor of [rows, columns], or one that broadcasts to it, against a guard page. */
static ag_tensor *fenced_tensor(rng *r, ag_ctx *ctx, ag_dtype dtype, const int64_t *whole,
                                bool dense, fenced memory, int stretch) {
    int64_t shape[2], stride[2], span = 1, origin = 0;
    for (int axis = 1; axis >= 0; axis--) {
        shape[axis] = stretch == 0 || dense || random_chance(r, 0.75) ? whole[axis] : 1;
        stride[axis] = span * (dense ? 1 : RANDOM_ITEM(r, ((int[]){1, 1, 1, 1, 2, -1})));
        span += (shape[axis] - 1) * llabs(stride[axis]);
        if (stride[axis] < 0) origin -= (shape[axis] - 1) * stride[axis];
    }
    int64_t size = ag_dtype_size(dtype);
    char *data = against_guard(memory, stretch, span * size, random_chance(r, 0.7));
    for (int64_t k = 0; k < span; k++)
        set_real(dtype, data, k,
                 random_chance(r, 0.1) ? special_value(r)
                                       : RANDOM_ITEM(r, ((double[]){-2, -1, -0.5, 0.5, 1, 2})));
    return ag_wrap_as(ctx, dtype, (ag_ints){shape, 2}, data + origin * size,
                      (ag_layout){.strides = stride});
}

static void check_exact_program(int seed, ag_dtype dtype, const int64_t *shape) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    rng r = {~(uint64_t)seed};
    int64_t count = shape[0] * shape[1];
    fenced memory = map_fenced(INPUTS + 2 * RESULTS, 4 * count * ag_dtype_size(dtype));
    ag_tensor *in[INPUTS], *out[2][RESULTS];
    for (int k = 0; k < INPUTS; k++) in[k] = fenced_tensor(&r, ctx, dtype, shape, false, memory, k);
    for (int native = 0; native < 2; native++) {
        choose_back_end(native);
        ag_fn *f[RESULTS] = {ag_function(ctx, exact_program, &seed),
                             ag_grad(ag_function(ctx, sum_of_exact_program, &seed), AG_INTS(0))};
        int64_t before = generated_bytes();
        for (int k = 0; k < RESULTS; k++) {
            int stretch = INPUTS + native * RESULTS + k;
            out[native][k] = fenced_tensor(&r, ctx, dtype, shape, true, memory, stretch);
            ag_call(ag_compile(f[k]), (ag_list){in, INPUTS}, (ag_slots){&out[native][k], 1});
        }
        cr_assert(!ag_status(ctx), "seed %d: %s", seed, ag_message(ctx));
        cr_assert((generated_bytes() > before) == (native && has_back_end()), "seed %d", seed);
    }
    for (int k = 0; k < RESULTS; k++)
        for (int64_t at = 0; at < count; at++) {
            double got = real_at(dtype, ag_data(out[1][k]), at);
            double expected = real_at(dtype, ag_data(out[0][k]), at);
            /* A zero derivative has no sign. */
            if (!is_same_real(got, expected) && !(k && got == expected))
                cr_assert_fail("seed %d: result %d has %g at %d, not %g", seed, k, got, (int)at,
                               expected);
        }
    ag_ctx_free(ctx);
    unmap_fenced(memory);
}

Test(plans, exact_programs_on_every_tail_stride_and_broadcast) {
    for (int seed = 0; seed < 420; seed++) {
        int64_t columns = 1 + seed / 2 % 35, rows = seed < 140 ? 1 : seed < 280 ? 3 : 41;
        check_exact_program(seed, seed % 2 ? AG_F32 : AG_F64, (int64_t[]){rows, columns});
    }
}

Test(plans, exact_programs_of_many_tiles) {
    for (int seed = 1000; seed < 1008; seed++)
        check_exact_program(seed, seed % 2 ? AG_F32 : AG_F64, (int64_t[]){7, 13L * seed});
}
