/* Seeded random programs of shifts, pads, stencils and short axes, on tensors that are large enough
 * for the passes that lay those out. A plan must give eager's results. */
#include "support/fixture.h"
#include "support/random.h"

SUITE_WITH_CONTEXT(large_plans);

enum { MOST_OPS = 9 };

static ag_tensor *trimmed(ag_tensor *x, int axis, int64_t front, int64_t back) {
    return ag_narrow(x, axis, front, ag_size(x, axis) - front - back);
}

/* Windows of one tensor that is padded on every axis. */
static ag_tensor *stencil(rng *r, ag_tensor *x) {
    ag_tensor *padded = x, *sum = NULL;
    for (int d = 0; d < ag_rank(x); d++) padded = ag_pad(padded, d, 1, 1);
    for (int64_t k = random_int(r, 1, 4); k > 0; k--) {
        ag_tensor *window = padded;
        for (int d = 0; d < ag_rank(x); d++)
            window = ag_narrow(window, d, random_int(r, 0, 2), ag_size(x, d));
        sum = sum ? ag_add(sum, window) : window;
    }
    return ag_mul(sum, 0.3);
}

static ag_tensor *reduced(rng *r, ag_tensor *x, int axis) {
    ag_axes axes = {AG_INTS(axis, (axis + 1) % ag_rank(x)), .keepdims = true};
    if (ag_rank(x) == 1 || random_chance(r, 0.7)) axes.axes.count = 1;
    return (random_chance(r, 0.3) ? ag_max : ag_mean)(x, axes);
}

/* Every result has the shape of the operands. */
static ag_tensor *random_op(rng *r, ag_tensor *x, ag_tensor *y) {
    int axis = (int)random_int(r, 0, ag_rank(x) - 1);
    int64_t size = ag_size(x, axis), by = random_int(r, 1, size > 3 ? 3 : size - 1);
    int64_t front = random_int(r, 0, by), before = random_int(r, 0, by);
    ag_tensor *most = trimmed(x, axis, front, by - front);
    switch (random_int(r, 0, 12)) {
    case 0: return ag_mul(x, y);
    case 1: return ag_sub(x, y);
    case 2: return ag_sin(x);
    case 3: return ag_pad(most, axis, before, by - before);
    case 4:
        return ag_pad(ag_mul(most, trimmed(y, axis, before, by - before)), axis, front, by - front);
    case 5: return ag_cat(AG_LIST(ag_narrow(y, axis, 0, by), most), axis);
    case 6: return ag_roll(x, by, axis);
    case 7: return stencil(r, x);
    case 8: return ag_sub(y, reduced(r, ag_mul(x, y), axis));
    case 9: return ag_mul(y, ag_narrow(x, axis, size - 1, 1));
    case 10: return ag_flip(x, axis);
    case 11: return ag_reshape(ag_neg(ag_reshape(x, AG_SHAPE(size, -1))), ag_shape_of(x));
    default: return ag_add(y, reduced(r, ag_square(ag_sub(most, trimmed(x, axis, by, 0))), axis));
    }
}

static ag_tensor *program(ag_list in, void *seed) {
    rng r = *(const rng *)seed;
    ag_tensor *value[MOST_OPS + 2] = {in.at[0], in.at[1]};
    int64_t last = random_int(&r, 2, MOST_OPS + 1);
    for (int64_t k = 2; k <= last; k++) {
        ag_tensor *x = value[k == 2 ? 0 : k - 1], *y = value[random_int(&r, 0, k - 1)];
        value[k] = random_chance(&r, 0.7) ? random_op(&r, x, y) : random_op(&r, y, x);
    }
    return value[last];
}

static ag_tensor *loss(ag_list in, void *seed) {
    return ag_sum(ag_mul(program(in, seed), in.at[1]), AG_ALL_AXES);
}

static void expect_eager_results(ag_fn *f, int results, ag_list in, uint64_t seed) {
    ag_tensor *expected[2] = {0}, *got[2] = {0};
    ag_call(f, in, (ag_slots){expected, results});
    ag_call(ag_compile(f), in, (ag_slots){got, results});
    for (int k = 0; k < results; k++)
        EXPECT_CLOSE(got[k], expected[k], 0, 1e-10 * (1 + largest_part(expected[k])),
                     "seed %lu, result %d of %d", seed, k, results);
}

Test(large_plans, random_programs_match_eager) {
    const ag_ints shapes[] = {AG_SHAPE(17000),     AG_SHAPE(130, 131), AG_SHAPE(900, 3),
                              AG_SHAPE(30, 40, 2), AG_SHAPE(3, 6000),  AG_SHAPE(9, 11, 70)};
    for (uint64_t seed = 0; seed < 300; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        rng r = {seed};
        ag_tensor *x = random_tensor(&r, ctx, AG_F64, shapes[seed % 6], -1, 1);
        ag_list in = AG_LIST(seed % 5 ? x : random_strides(&r, x), random_like(&r, x));
        expect_eager_results(ag_function(ctx, program, &r), 1, in, seed);
        expect_eager_results(ag_value_and_grad(ag_function(ctx, loss, &r), AG_WRT(0)), 2, in, seed);
        ag_collect(mark, AG_EMPTY);
    }
}

/* Simplifying turns the broadcast sine into a view, with other strides than the scan planned for.
 */
static ag_tensor *decay(ag_list in, void *user) {
    return (void)user, ag_add(ag_mul(in.at[0], 0.5), in.at[1]);
}

static ag_tensor *scan_of_broadcast(ag_list in, void *scan) {
    ag_tensor *columns = ag_broadcast_to(ag_unsqueeze(in.at[0], 1), AG_SHAPE(50, 50));
    return ag_eval(scan, AG_LIST(in.at[0], ag_sin(columns)));
}

Test(large_plans, a_scan_gets_the_strides_that_it_planned_for) {
    ag_fn *scan = ag_scan(ag_function(ctx, decay, NULL), (ag_scan_options){1, .scanned = 1});
    ag_tensor *x = random_tensor(&(rng){1}, ctx, AG_F64, AG_SHAPE(50), -1, 1);
    expect_eager_results(ag_function(ctx, scan_of_broadcast, scan), 1, AG_LIST(x), 0);
}
