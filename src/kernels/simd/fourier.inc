/* The ways of fourier/fft.h: how lines get into lanes and back, for the type whose suffix AG_V
 * appends. */

#include "squares.inc"

/* Puts `count` lines into the lanes of n vectors. What they lack becomes 0. */
static void AG_V(gather)(lines x, int64_t count, int64_t n, PAIR *to) {
    const REAL *from = (const REAL *)x.data;
    int64_t parts = x.real ? 1 : 2, reals = x.count * parts, width = count * parts;
    for (int64_t j = x.count; j < n; j++) to[j] = (PAIR){{0}, {0}};
    for (int64_t j = 0; x.real && j < x.count; j++) to[j].im = (VEC){0};
    for (int64_t j = 0; x.along == 1 && j < reals; j += LANES) {
        VEC *first = (VEC *)to + j * (3 - parts);
        if (count == LANES && j + LANES <= reals)
            AG_V(square_to_lanes)(from + j, x.across * parts, LANES, LANES, first, 3 - parts);
        else
            (AG_V(square_to_lanes))(from + j, x.across * parts, count, ag_min64(LANES, reals - j),
                                    first, 3 - parts);
    }
    for (int64_t j = 0; x.along != 1 && j < x.count; j++, from += x.along * parts) {
        VEC low = AG_V(get)(from, ag_min64(width, LANES));
        VEC high = width > LANES ? AG_V(get)(from + LANES, width - LANES) : (VEC){0};
        if (x.real)
            to[j].re = low;
        else
            to[j] = (PAIR){AG_V(evens)(low, high), AG_V(odds)(low, high)};
    }
}

static void AG_V(scatter)(const PAIR *from, REAL scale, int64_t count, lines y) {
    REAL *to = (REAL *)y.data;
    int64_t parts = y.real ? 1 : 2, reals = y.count * parts, width = count * parts;
    for (int64_t j = 0; y.along == 1 && j < reals; j += LANES) {
        const VEC *first = (const VEC *)from + j * (3 - parts);
        if (count == LANES && j + LANES <= reals) AG_V(square_from_lanes)
        (to + j, y.across * parts, LANES, LANES, first, 3 - parts, scale);
        else AG_V(square_from_lanes)(to + j, y.across * parts, count, ag_min64(LANES, reals - j),
                                     first, 3 - parts, scale);
    }
    for (int64_t j = 0; y.along != 1 && j < y.count; j++, to += y.along * parts) {
        VEC re = from[j].re * scale, im = from[j].im * scale;
        AG_V(put)(to, y.real ? re : AG_V(weave_low)(re, im), ag_min64(width, LANES), false);
        if (width > LANES) AG_V(put)(to + LANES, AG_V(weave_high)(re, im), width - LANES, false);
    }
}

static lines AG_V(lines_from)(lines x, int64_t elements) {
    x.data += elements * (x.real ? 1 : 2) * (int64_t)sizeof(REAL);
    return x;
}

static void AG_V(weigh_ends)(const ag_fourier *t, PAIR *half) {
    for (int64_t k = 0; k < 2 - t->n % 2; k++)
        half[k * t->n / 2] = (PAIR){half[k * t->n / 2].re * (REAL)t->end_weight, {0}};
}

static void AG_V(side_by_side)(const ag_fourier_plan *plan, lines x, lines y, int64_t count,
                               char *scratch) {
    const ag_fourier *t = &plan->transform;
    PAIR *in = (PAIR *)scratch, *out = in + t->n;
    AG_V(gather)(x, count, t->n, in);
    if (t->kind == AG_HALF_TO_REAL) AG_V(weigh_ends)(t, in);
    AG_V(transform)(&plan->columns, t->sign, 0, t->n, in, 1, out);
    if (t->kind == AG_REAL_TO_HALF) AG_V(weigh_ends)(t, out);
    AG_V(scatter)(out, (REAL)t->scale, count, y);
}

/* From one contiguous line to another, which may be the same. The transpose lies in between. */
static void AG_V(two_sweeps)(const ag_fourier_plan *plan, lines x, lines y, REAL scale,
                             char *scratch) {
    int64_t height = plan->columns.n, width = plan->rows.n;
    PAIR *in = (PAIR *)scratch, *out = in + ag_max64(height, width);
    const REAL *coarse = plan->coarse;
    const PAIR *fine = plan->fine;
    lines between = {scratch + ag_sweep_bytes(plan), 1, height, height, false};
    x = (lines){x.data, width, 1, height, x.real};
    for (int64_t j = 0; j < width; j += LANES) {
        int64_t count = ag_min64(LANES, width - j);
        AG_V(gather)(AG_V(lines_from)(x, j), count, height, in);
        AG_V(transform)(&plan->columns, plan->transform.sign, 0, height, in, 1, out);
        for (int64_t k = 0; k < height; k++, coarse += 2)
            out[k] = AG_V(times)(out[k], AG_V(times)(fine[k], AG_V(in_all_lanes)(coarse)));
        AG_V(scatter)(out, 1, count, AG_V(lines_from)(between, j * height));
    }
    between = (lines){between.data, height, 1, width, false};
    y = (lines){y.data, height, 1, width, y.real};
    for (int64_t k = 0; k < height; k += LANES) {
        int64_t count = ag_min64(LANES, height - k);
        AG_V(gather)(AG_V(lines_from)(between, k), count, width, in);
        AG_V(transform)(&plan->rows, plan->transform.sign, 0, width, in, 1, out);
        AG_V(scatter)(out, scale, count, AG_V(lines_from)(y, k));
    }
}

static void AG_V(transform_long)(const ag_fourier_plan *plan, void *line, char *scratch) {
    AG_V(two_sweeps)(plan, (lines){.data = line}, (lines){.data = line}, 1, scratch);
}

/* z becomes its product with w. Either z or the product may be conjugated, by a sign of -1. */
static void AG_V(multiply_line)(int64_t n, REAL *restrict z, const REAL *restrict w, REAL before,
                                REAL after) {
    for (int64_t j = 0; j < 2 * n; j += 2) {
        REAL re = z[j], im = before * z[j + 1];
        z[j] = re * w[j] - im * w[j + 1], z[j + 1] = after * (re * w[j + 1] + im * w[j]);
    }
}

/* Between conjugates, the second transform undoes the first. */
static void AG_V(by_chirp)(const ag_fourier_plan *plan, REAL *z, char *scratch) {
    AG_V(multiply_line)(plan->transform.n, z, plan->chirp, 1, 1);
    AG_V(transform_long)(plan, z, scratch);
    AG_V(multiply_line)(plan->columns.n * plan->rows.n, z, plan->filter, 1, -1);
    AG_V(transform_long)(plan, z, scratch);
    AG_V(multiply_line)(plan->transform.n, z, plan->chirp, -1, 1);
}

/* Copies the elements that both lines have. An imaginary part that `from` lacks is left alone. */
static void AG_V(copy_line)(lines from, lines to, REAL scale) {
    const REAL *restrict x = (const REAL *)from.data;
    REAL *restrict y = (REAL *)to.data;
    int64_t count = ag_min64(from.count, to.count), parts = from.real || to.real ? 1 : 2;
    int64_t x_step = from.along * (2 - from.real), y_step = to.along * (2 - to.real);
    if (x_step == parts && y_step == parts)
        for (int64_t j = 0; j < count * parts; j++) y[j] = scale * x[j];
    else
        for (int64_t j = 0; j < count; j++)
            for (int64_t k = 0; k < parts; k++) y[j * y_step + k] = scale * x[j * x_step + k];
}

static void AG_V(weigh_ends_of_line)(const ag_fourier *t, REAL *half) {
    for (int64_t k = 0; k < 2 - t->n % 2; k++)
        half[k * t->n] *= (REAL)t->end_weight, half[k * t->n + 1] = 0;
}

/* A line that the sweeps cannot read or write as it is goes through a whole, contiguous one. */
static void AG_V(one_line)(const ag_fourier_plan *plan, lines x, lines y, char *scratch) {
    const ag_fourier *t = &plan->transform;
    lines whole = {scratch + ag_sweep_bytes(plan) + ag_long_line_bytes(plan), 1, 0, t->n, false};
    REAL *z = (REAL *)whole.data, scale = (REAL)t->scale;
    bool direct = !plan->chirp && t->inner == 1;
    bool reads = direct && t->kind != AG_HALF_TO_REAL,
         writes = direct && t->kind != AG_REAL_TO_HALF;
    if (!reads) {
        int64_t filled = x.real ? 0 : 2 * x.count;
        memset(z + filled, 0, ag_long_line_bytes(plan) - filled * sizeof(REAL));
        AG_V(copy_line)(x, whole, 1);
    }
    if (t->kind == AG_HALF_TO_REAL) AG_V(weigh_ends_of_line)(t, z);
    if (plan->chirp)
        AG_V(by_chirp)(plan, z, scratch);
    else
        AG_V(two_sweeps)(plan, reads ? x : whole, writes ? y : whole, writes ? scale : 1, scratch);
    if (t->kind == AG_REAL_TO_HALF) AG_V(weigh_ends_of_line)(t, z);
    if (!writes) AG_V(copy_line)(whole, y, scale);
}

/* The lines from number `line` on, of an array whose lines have `count` elements. */
static lines AG_V(lines_of)(const ag_fourier *t, const char *data, int64_t line, int64_t count,
                            bool real) {
    lines all = {(char *)data, t->inner, t->inner > 1 ? 1 : count, count, real};
    return AG_V(lines_from)(all, line / t->inner * count * t->inner + line % t->inner);
}

static void AG_V(run)(const ag_fourier_plan *plan, int64_t begin, int64_t end, const char *x,
                      char *y, char *scratch) {
    const ag_fourier *t = &plan->transform;
    bool to_half = t->kind == AG_REAL_TO_HALF, from_half = t->kind == AG_HALF_TO_REAL;
    int64_t half = t->n / 2 + 1, adjacent = ag_adjacent_lines(t);
    int64_t groups = ag_ceil_div(adjacent, LANES);
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item % groups * LANES;
        int64_t line = plan->side_by_side ? item / groups * adjacent + first : item;
        lines from = AG_V(lines_of)(t, x, line, from_half ? half : t->n, to_half);
        lines to = AG_V(lines_of)(t, y, line, to_half ? half : t->n, from_half);
        if (plan->side_by_side)
            AG_V(side_by_side)(plan, from, to, ag_min64(LANES, adjacent - first), scratch);
        else
            AG_V(one_line)(plan, from, to, scratch);
    }
}
