/* Loops of many shapes give the tape's derivatives, and plans that do not grow with them. */
#include "expect.h"

#include <math.h>

SUITE_WITH_CONTEXT(traced_repeats);

typedef enum {
    STAGES,
    NETWORK,
    NETWORK_FROM_ZERO,
    SOFTMAX,
    STENCIL,
    FILTER,
    LAGGED,
    UPWIND,
    FORMS
} form;

typedef struct {
    form form;
    int count; /* of x, and of y */
    uint64_t seed;
} model;

AG_FUNCTION(void, stages, (const AG_S *x, AG_S *y, int count, rng *r), {
    for (int k = 0; k + 4 < count; k += 3) {
        AG_S a = ag_sin(ag_mul(random_real(r, 1, 2), x[k])), b = ag_mul(a, ag_add(x[k + 1], x[0]));
        y[k] = ag_sub(b, x[k + 3]), y[k + 1] = ag_where(ag_lt(a, b), a, 2), y[k + 2] = ag_mul(a, b);
    }
})

AG_FUNCTION(void, network, (const AG_S *x, AG_S *y, int count, rng *r, bool from_zero), {
    for (int k = 0; !from_zero && k < count; k++)
        y[k] = ag_mul(random_real(r, 1, 2), ag_square(x[k]));
    for (int line = 0; line < 3 * count / 2; line++) {
        int64_t from = random_int(r, 0, count - 1), to = random_int(r, 0, count - 1);
        AG_S d = ag_sub(x[from], x[to]);
        AG_S flow = ag_add(ag_mul(random_real(r, 1, 2), ag_sin(d)), ag_mul(d, x[to]));
        y[from] = ag_add(y[from], flow), y[to] = ag_sub(y[to], ag_mul(0.9, flow));
    }
})

AG_FUNCTION(void, softmax, (const AG_S *x, AG_S *y, int count), {
    AG_S scale = ag_add(2, ag_sin(x[0])), sum = ag_as(AG_S, 1);
    for (int k = 0; k < count; k++) sum = ag_add(sum, y[k] = ag_exp(ag_mul(scale, ag_sin(x[k]))));
    for (int k = 0; k < count; k++) y[k] = ag_div(ag_mul(count, y[k]), sum);
})

AG_FUNCTION(void, stencil, (const AG_S *x, AG_S *y, int count), {
    AG_S *u = malloc(sizeof *u * (size_t)count);
    memcpy(y, x, sizeof *y * (size_t)count);
    for (int step = 0; u && step < 3; step++) {
        for (int k = 0; k < count; k++) u[k] = ag_sin(y[k]);
        y[0] = ag_as(AG_S, 1);
        for (int k = 1; k + 1 < count; k++)
            y[k] = ag_mul(0.5, ag_sub(ag_add(u[k - 1], u[k + 1]), ag_mul(u[k], u[k])));
    }
    free(u);
})

AG_FUNCTION(void, filter, (const AG_S *x, AG_S *y, int count, rng *r, int lag), {
    AG_S gain = ag_cos(x[0]), peak = x[1];
    for (int k = 0; k < lag; k++) y[k] = x[k];
    for (int k = lag; k < count; k++) {
        AG_S pulled = ag_add(ag_mul(gain, y[k - lag]), ag_mul(random_real(r, -1, 1), x[k]));
        y[k] = ag_sin(ag_add(pulled, ag_mul(0.1, y[k - 1])));
        if (ag_lt(y[k], 2)) peak = ag_maximum(peak, y[k]);
    }
    y[0] = peak;
})

AG_BODY(loops, {
    const model *m = user;
    rng r = {m->seed};
    if (m->form == STAGES) AG_NAME(stages)(x, y, m->count, &r);
    if (m->form == NETWORK || m->form == NETWORK_FROM_ZERO)
        AG_NAME(network)(x, y, m->count, &r, m->form == NETWORK_FROM_ZERO);
    if (m->form == SOFTMAX) AG_NAME(softmax)(x, y, m->count);
    if (m->form == STENCIL) AG_NAME(stencil)(x, y, m->count);
    if (m->form == FILTER || m->form == LAGGED)
        AG_NAME(filter)(x, y, m->count, &r, m->form == LAGGED ? 3 : 1);
    for (int k = 1; m->form == UPWIND && k + 1 < m->count; k++)
        y[k] = ag_mul(ag_sin(x[k]), ag_gt(x[k], 0) ? x[k - 1] : ag_square(x[k + 1]));
})

static void expect_derivatives(ag_fn *f, ag_fn *reference, ag_tensor *x, const char *name) {
    const char *nestings[] = {"", "c", "rc", "fc", "rfc"};
    for (size_t k = 0; k < sizeof nestings / sizeof *nestings; k++) {
        phrase why = nesting_difference(f, reference, AG_LIST(x), AG_WRT(0), nestings[k], 1e-11);
        cr_expect_str_empty(why.text, "%s, %s: %s", name, nestings[k], why.text);
    }
}

Test(traced_repeats, loops_of_each_form_and_size_agree_with_the_tape) {
    for (form f = 0; f < FORMS; f++)
        for (int count = 9; count < 3000; count *= 6) {
            ag_mark mark = ag_mark_now(ctx);
            model m = {f, count, (uint64_t)count};
            expect_derivatives(TRACED(loops, count, count, &m), TAPED(loops, count, count, &m),
                               random_vector(f, count), say("form %d of %d", f, count).text);
            ag_collect(mark, AG_EMPTY);
        }
}

Test(traced_repeats, a_long_loop_makes_a_short_plan) {
    for (form f = 0; f < FORMS; f++) {
        model m = {f, 20000, 1};
        int lines = count_in_plan(TRACED(loops, m.count, m.count, &m),
                                  AG_LIST(random_vector(1, m.count)), "\n");
        cr_expect_lt(lines, 200, "form %d has %d lines", f, lines);
    }
}

Test(traced_repeats, loops_work_under_vmap) {
    for (form f = 0; f < UPWIND; f++) {
        model m = {f, 700, 1};
        EXPECT_NO_DIFFERENCE(nesting_difference(
            TRACED(loops, m.count, m.count, &m), TAPED(loops, m.count, m.count, &m),
            AG_LIST(random_vector(2, m.count)), AG_WRT(0), "mrc", 1e-11));
    }
}

Test(traced_repeats, guards_in_lanes_and_in_scans_notice_one_branch) {
    model m = {UPWIND, 100, 1};
    ag_fn *compiled = ag_compile(TRACED(loops, 100, 100, &m)),
          *reference = TAPED(loops, 100, 100, &m);
    ag_tensor *x = random_vector(3, 100);
    for (int k = 0; k < 100; k += 9) {
        ((double *)ag_data(x))[k] *= -1;
        EXPECT_SAME(ag_eval(compiled, AG_LIST(x)), ag_eval(reference, AG_LIST(x)));
    }
    m = (model){FILTER, 2000, 1};
    compiled = ag_compile(TRACED(loops, 2000, 2000, &m)), reference = TAPED(loops, 2000, 2000, &m);
    x = random_vector(3, 2000);
    ag_eval(compiled, AG_LIST(x));
    ((double *)ag_data(x))[1000] = NAN;
    EXPECT_CLOSE(ag_eval(compiled, AG_LIST(x)), ag_eval(reference, AG_LIST(x)), 1e-12, 1e-14,
                 "NaN");
}

Test(traced_repeats, memory_is_linear_in_the_trace) {
    for (form f = 0; f < FORMS; f++) {
        enum { COUNT = 50000, MOST_BYTES_FOR_EACH = 3000 };
        ag_mark mark = ag_mark_now(ctx);
        model m = {f, COUNT, 1};
        ag_tensor *x = random_vector(1, COUNT);
        ag_reset_peak(ctx);
        ag_eval(ag_compile(ag_vjp(TRACED(loops, COUNT, COUNT, &m), AG_WRT(0))), AG_LIST(x, x));
        cr_expect_lt(ag_memory(ctx).peak_bytes / COUNT, MOST_BYTES_FOR_EACH, "form %d: %zu", f,
                     ag_memory(ctx).peak_bytes / COUNT);
        ag_collect(mark, AG_EMPTY);
    }
}

enum { CELLS = 600, SCALARS = 4 };

/* Loops whose passes are random, over an array that they may also write and a few scalars. */
AG_BODY(random_loops, {
    rng r = {*(uint64_t *)user};
    AG_S zero = ag_as(AG_S, 0), scalar[SCALARS] = {x[0], x[1], ag_sin(x[2]), zero};
    memcpy(y, x, sizeof *y * CELLS);
    for (int loop = 0; loop < 4; loop++) {
        rng wiring = {random_bits(&r)};
        int64_t passes = random_int(&r, 5, 2L * CELLS), length = random_int(&r, 1, 6);
        for (int64_t k = 0; k < passes; k++) {
            rng same = wiring;
            AG_S value = ag_as(AG_S, 0.5);
            for (int64_t step = 0; step < length; step++) {
                int64_t at = random_chance(&same, 0.7) ? (k + random_int(&same, 0, 2)) % CELLS
                                                       : random_int(&r, 0, CELLS - 1);
                AG_S *own = &scalar[random_int(&same, 0, SCALARS - 1)];
                switch (random_int(&same, 0, 9)) {
                case 0: value = ag_mul(value, x[at]); break;
                case 1: value = ag_sin(ag_add(value, y[at])); break;
                case 2: value = ag_mul(ag_cos(*own), value); break;
                case 3: value = ag_sub(random_real(&r, -1, 1), value); break;
                case 4: value = ag_where(ag_lt(value, x[at]), ag_sin(y[at]), value); break;
                case 5: y[at] = ag_add(y[at], ag_mul(0.1, value)); break;
                case 6: y[at] = ag_mul(0.5, value); break;
                case 7: *own = ag_sub(*own, ag_mul(1e-3, value)); break;
                case 8: *own = ag_add(ag_mul(0.1, value), ag_mul(0.5, *own)); break;
                default: value = ag_add(ag_sin(x[at]), value);
                }
            }
        }
    }
    memcpy(y, scalar, sizeof scalar);
})

Test(traced_repeats, random_loops_agree_with_the_tape) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        phrase why = nesting_difference(
            TRACED(random_loops, CELLS, CELLS, &seed), TAPED(random_loops, CELLS, CELLS, &seed),
            AG_LIST(random_vector(seed, CELLS)), AG_WRT(0), seed % 4 ? "f" : "rc", 1e-10);
        cr_expect_str_empty(why.text, "seed %d: %s", (int)seed, why.text);
        ag_collect(mark, AG_EMPTY);
    }
}

/* The variance is cut off at 0, so its root has an infinite slope on some paths. */
AG_BODY(path, {
    AG_S variance = x[0];
    for (int k = 0; k < 120; k++) {
        AG_S root = ag_sqrt(ag_relu(variance)), draw = x[3 + k];
        *y = ag_add(*y, ag_mul(ag_where(ag_gt(draw, 0), ag_log(draw), root), x[2]));
        variance = ag_add(ag_mul(0.9, variance), ag_add(x[1], ag_mul(ag_mul(root, draw), x[2])));
    }
})

static ag_tensor *mean_of_paths(ag_list in, void *f) {
    return ag_mean(ag_eval(ag_vmap(f, AG_INTS(AG_UNMAPPED, 0)), in), AG_ALL_AXES);
}

Test(traced_repeats, a_long_path_on_many_lanes_has_the_gradient_of_the_tape) {
    ag_list in =
        AG_LIST(REALS(0.1, 0.01, 0.5), ag_reshape(random_vector(4, 301L * 120), AG_SHAPE(301, -1)));
    ag_fn *f = ag_grad(ag_function(ctx, mean_of_paths, TRACED(path, 123, 1, NULL)), AG_WRT(0));
    ag_fn *reference =
        ag_grad(ag_function(ctx, mean_of_paths, TAPED(path, 123, 1, NULL)), AG_WRT(0));
    EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(reference, in), 1e-9, 0, "the gradient");
    /* The sums over the lanes are one for each parameter, and a few for the first step. */
    char *text = plan_text(ag_compile(f), in, AG_PLAN_PROGRAMS), *steps = strstr(text, "\nstep 0");
    int sums = 0;
    for (const char *at = text; (at = strstr(at + 1, "reduce_rows")) && at < steps;) sums++;
    cr_expect_lt(sums, 10);
    free(text);
}
