/* Seeded random stencil programs, in many spellings, with and without a scan. Machine code and the
 * interpreter must give eager's values, gradients and second derivatives. */
#include "support/random.h"
#include "support/fixture.h"
#include "support/routes.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(random_stencils);

enum { MOST_AXES = 3, WIDEST = 3 };

typedef ag_tensor *padding(ag_tensor *x, int axis, int64_t before, int64_t after);

static ag_tensor *trimmed(ag_tensor *x, int axis, int64_t front, int64_t back) {
    return ag_narrow(x, axis, front, ag_size(x, axis) - front - back);
}

static ag_tensor *padded_with_ones(ag_tensor *x, int axis, int64_t before, int64_t after) {
    return ag_cat(AG_LIST(ag_ones_like(ag_narrow(x, axis, 0, before)), x,
                          ag_ones_like(ag_narrow(x, axis, 0, after))),
                  axis);
}

static ag_tensor *padded(rng *r, ag_tensor *x, int axis, int64_t before, int64_t after) {
    padding *const kinds[] = {ag_pad,      ag_pad,         ag_pad_edge,
                              ag_pad_wrap, ag_pad_reflect, padded_with_ones};
    return RANDOM_ITEM(r, kinds)(x, axis, before, after);
}

/* How far a stencil reaches along each axis. */
static void choose_widths(rng *r, ag_tensor *x, int64_t *width) {
    for (int d = 0; d < ag_rank(x); d++) {
        int64_t widest = ag_size(x, d) < 8 ? 0 : ag_size(x, d) < 40 ? 1 : WIDEST;
        width[d] = random_int(r, widest && random_chance(r, 0.8), widest);
    }
}

/* `x` without a border, moved at random within that unless `r` is NULL. */
static ag_tensor *window(rng *r, ag_tensor *x, const int64_t *width) {
    for (int d = 0; d < ag_rank(x); d++) {
        int64_t by = r && random_chance(r, 0.6) ? random_int(r, -width[d], width[d]) : 0;
        x = trimmed(x, d, width[d] + by, width[d] - by);
    }
    return x;
}

/* Some windows, each times a number, a field or a profile along one axis. */
static ag_tensor *weighted_windows(rng *r, ag_tensor *x, ag_tensor *field, const int64_t *width) {
    ag_tensor *sum = NULL;
    for (int64_t k = random_int(r, 1, 5); k > 0; k--) {
        ag_tensor *term = window(r, x, width);
        switch (random_int(r, 0, 4)) {
        case 0: term = ag_mul(term, random_real(r, -1, 1)); break;
        case 1: term = ag_mul(term, field); break;
        case 2:
            term = ag_mul(term, ag_narrow(field, (int)random_int(r, 0, ag_rank(x) - 1), 0, 1));
            break;
        default: break;
        }
        sum = sum ? ag_add(sum, term) : term;
    }
    return ag_mul(sum, 0.4);
}

static ag_tensor *on_padded(rng *r, ag_tensor *x, ag_tensor *field) {
    int64_t width[MOST_AXES] = {0};
    choose_widths(r, x, width);
    for (int d = 0; d < ag_rank(x); d++) x = padded(r, x, d, width[d], width[d]);
    return weighted_windows(r, x, field, width);
}

/* The border is then padded on, or is that of `x`. */
static ag_tensor *on_interior(rng *r, ag_tensor *x, ag_tensor *field) {
    int64_t width[MOST_AXES] = {0};
    choose_widths(r, x, width);
    ag_tensor *y = weighted_windows(r, x, window(NULL, field, width), width);
    if (random_chance(r, 0.4)) y = ag_where(ag_gt(window(r, field, width), 0), ag_sin(y), y);
    if (random_chance(r, 0.2)) y = ag_sub(y, ag_mean(y, AG_ALL_AXES));
    bool keeps_border = random_chance(r, 0.5);
    for (int d = ag_rank(x) - 1; d >= 0; d--) {
        int64_t w = width[d];
        width[d] = 0;
        ag_tensor *old = window(NULL, x, width);
        y = keeps_border ? ag_cat(AG_LIST(ag_narrow(old, d, 0, w), y,
                                          ag_narrow(old, d, ag_size(x, d) - w, w)),
                                  d)
                         : padded(r, y, d, w, w);
    }
    return y;
}

/* The divergence of a flux that lies between the cells. */
static ag_tensor *staggered(rng *r, ag_tensor *x, ag_tensor *field, int axis) {
    ag_tensor *slope = ag_sub(trimmed(x, axis, 1, 0), trimmed(x, axis, 0, 1));
    ag_tensor *flux = padded(r, ag_mul(trimmed(field, axis, 1, 0), slope), axis, 1, 1);
    return ag_add(x, ag_mul(0.3, ag_sub(trimmed(flux, axis, 1, 0), trimmed(flux, axis, 0, 1))));
}

static ag_tensor *with_sources(rng *r, ag_tensor *x, ag_tensor *field) {
    ag_tensor *at = random_tensor(r, ctx, AG_I64, AG_SHAPE(3), -99, 99);
    ag_tensor *flat = ag_reshape(x, AG_SHAPE(-1));
    ag_tensor *strength = ag_index_select(ag_reshape(field, AG_SHAPE(-1)), at, 0);
    return ag_reshape(ag_index_add(flat, ag_neg(at), strength, 0), ag_shape_of(x));
}

static ag_tensor *convolved(rng *r, ag_tensor *x) {
    ag_tensor *kernel = random_tensor(r, ctx, ag_dtype_of(x), AG_SHAPE(1, 1, 3, 3), -0.3, 0.3);
    ag_tensor *image = ag_reshape(x, AG_SHAPE(1, 1, -1, ag_size(x, -1)));
    int64_t dilation = random_int(r, 1, 2);
    ag_conv_options same = {.padding = {1, dilation}, .dilation = {1, dilation}};
    return ag_reshape(ag_conv2d(image, kernel, same), ag_shape_of(x));
}

/* Every result has the shape of the operands. */
static ag_tensor *random_op(rng *r, ag_tensor *x, ag_tensor *y) {
    int axis = (int)random_int(r, 0, ag_rank(x) - 1);
    switch (random_int(r, 0, 10)) {
    case 0:
    case 1: return on_padded(r, x, y);
    case 2:
    case 3: return on_interior(r, x, y);
    case 4: return staggered(r, x, y, axis);
    case 5: return ag_sub(ag_mul(y, ag_roll(x, 1, axis)), ag_roll(x, random_int(r, -9, 9), axis));
    case 6: return with_sources(r, x, y);
    case 7: return convolved(r, x);
    case 8: return ag_cat(AG_LIST(ag_narrow(y, axis, 1, 1), trimmed(x, axis, 1, 0)), axis);
    case 9: return ag_mul(y, ag_sin(x));
    default: return ag_sub(x, ag_mul(y, 0.5));
    }
}

enum { STATES = 2, RESULTS = 3 };

/* (u, v; field) -> (u, v; something to stack) */
static void step(ag_list in, ag_tensor **out, void *seed) {
    rng r = *(const rng *)seed;
    ag_tensor *u = in.at[0];
    for (int64_t k = random_int(&r, 1, 3); k > 0; k--)
        u = random_op(&r, u, in.at[random_int(&r, 1, 2)]);
    ag_tensor *const second[] = {in.at[0], in.at[0], ag_copy(in.at[0]),
                                 in.at[1], u,        random_op(&r, in.at[1], in.at[0])};
    int swapped = random_chance(&r, 0.2);
    out[swapped] = u;
    out[!swapped] = RANDOM_ITEM(&r, second);
    ag_tensor *const stacked[] = {ag_at(u, 1), ag_at(u, -1), in.at[0], in.at[1], u};
    out[2] = RANDOM_ITEM(&r, stacked);
}

static void simulation(ag_list in, ag_tensor **out, void *seed) {
    rng r = {~((const rng *)seed)->state};
    ag_fn *f = ag_function_n(ctx, step, RESULTS, seed);
    if (random_chance(&r, 0.6)) {
        ag_scan_options options = {STATES, .steps = random_int(&r, 1, 4),
                                   .segment = random_int(&r, 0, 2)};
        ag_call(ag_scan(f, options), in, (ag_slots){out, RESULTS});
        return;
    }
    step(in, out, seed);
    if (random_chance(&r, 0.7)) step(AG_LIST(out[0], out[1], in.at[2]), out, seed);
}

static ag_tensor *loss(ag_list in, void *seed) {
    ag_tensor *out[RESULTS] = {0};
    simulation(in, out, seed);
    return ag_add(ag_sum(ag_mul(out[0], out[1]), AG_ALL_AXES),
                  ag_sum(ag_square(out[2]), AG_ALL_AXES));
}

static void expect_eager_results(ag_fn *f, ag_list in, uint64_t seed, const char *what) {
    double tolerance = ag_dtype_of(in.at[0]) == AG_F32 ? 1e-4 : 1e-11;
    tensors expected = call_all(f, in);
    for (int interpreted = 0; interpreted < 2; interpreted++) {
        cr_assert_eq(setenv("AG_BACKEND", interpreted ? "interpreter" : "native", 1), 0);
        tensors got = call_all(ag_compile(f), in);
        for (int k = 0; k < got.count; k++)
            EXPECT_CLOSE(got.at[k], expected.at[k], 0,
                         tolerance * (1 + largest_part(expected.at[k])),
                         "seed %lu, %s %d, interpreted %d", seed, what, k, interpreted);
    }
}

static void check_program(uint64_t seed) {
    /* Rows that are odd, too long for a mask, or very short; the last has two threads. */
    const ag_ints shapes[] = {AG_SHAPE(67, 65),  AG_SHAPE(4500),      AG_SHAPE(16, 17, 19),
                              AG_SHAPE(8, 1100), AG_SHAPE(41, 40, 3), AG_SHAPE(64, 64),
                              AG_SHAPE(20, 15),  AG_SHAPE(8, 41, 40), AG_SHAPE(190, 181)};
    ag_mark mark = ag_mark_now(ctx);
    rng r = {seed};
    ag_tensor *u = random_tensor(&r, ctx, seed % 4 ? AG_F64 : AG_F32, shapes[seed % 9], -1, 1);
    ag_tensor *v = random_like(&r, u), *field = random_like(&r, u);
    if (seed % 7 == 0) u = random_strides(&r, u);
    /* An infinity shows if anything leaks through a border. */
    ag_tensor *spoilt = ag_where(ag_gt(u, 0.99), INFINITY, u);
    expect_eager_results(ag_function_n(ctx, simulation, RESULTS, &r),
                         AG_LIST(seed % 2 ? spoilt : u, v, field), seed, "value");
    ag_fn *f = ag_function(ctx, loss, &r);
    expect_eager_results(ag_value_and_grad(f, AG_WRT(0, 1, 2)), AG_LIST(u, v, field), seed,
                         "gradient");
    if (seed % 2 == 0)
        expect_eager_results(ag_hvp(f, AG_WRT(2)), AG_LIST(u, v, field, v), seed, "second order");
    ag_collect(mark, AG_EMPTY);
}

Test(random_stencils, plans_match_eager) {
    for (uint64_t seed = 0; seed < (getenv("AG_EXHAUSTIVE") ? 3000 : 54); seed++)
        check_program(seed);
}

/* Fusion puts the two reads of one border in different loops. */
Test(random_stencils, what_lies_between_the_pieces_of_a_border_never_shows) { check_program(107); }
