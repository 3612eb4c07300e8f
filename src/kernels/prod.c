/* Implements prod.h: plain products where they stay in range, and a careful pass elsewhere. */
#include "kernels/prod.h"

#include "kernels/elementwise.h"
#include "kernels/move.h"
#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

/* An item of work has at most this many lines, and if they are rows, about so many factors. */
#define ITEM 1024
#define FACTORS_IN_ITEM 8192
#define RANGE_FLAGS (FE_OVERFLOW | FE_UNDERFLOW)

/* size 2^exponent. Two sizes can be multiplied or added without leaving the range. */
typedef struct {
    double size;
    int64_t exponent;
} wide;

static wide widened(double size, int64_t exponent) {
    int shift = 0;
    if (!(fabs(size) > 0x1p-400 && fabs(size) < 0x1p400) && isfinite(size))
        size = frexp(size, &shift);
    return (wide){size, exponent + shift};
}

static double narrowed(wide x) {
    return x.exponent ? ldexp(x.size, (int)ag_max64(-4096, ag_min64(x.exponent, 4096))) : x.size;
}

static wide times(wide a, wide b) { return widened(a.size * b.size, a.exponent + b.exponent); }

/* sum + a b, where a zero factor wins. */
static wide plus_product(wide sum, wide a, wide b) {
    if (a.size == 0 || b.size == 0) return sum;
    wide term = times(a, b);
    if (sum.size == 0) return term;
    int64_t exponent = ag_max64(sum.exponent, term.exponent);
    sum.exponent -= exponent, term.exponent -= exponent;
    return widened(narrowed(sum) + narrowed(term), exponent);
}

/* The lines of factors are numbered as the products are. */
typedef struct {
    const ag_array *in;
    int operands;
    bool single, dense, cofactors;
    int64_t n, columns, lines, each; /* `each` is the lines of an item */
    char *out, *scratch;
} job;

static double load(const job *j, const char *data, int64_t at) {
    return j->single ? ((const float *)data)[at] : ((const double *)data)[at];
}

static void store(const job *j, int64_t at, double value) {
    if (j->single)
        ((float *)j->out)[at] = (float)value;
    else
        ((double *)j->out)[at] = value;
}

static int64_t line_start(const ag_array *x, int64_t line) {
    int64_t start = 0;
    for (int d = x->rank - 1; d >= 0; d--)
        if (d != x->rank - 2) start += line % x->shape[d] * x->stride[d], line /= x->shape[d];
    return start;
}

static int64_t dense_start(const job *j, int64_t line) {
    return j->columns == 1 ? line * j->n : line + line / j->columns * (j->n - 1) * j->columns;
}

static wide factor(const job *j, const int64_t *start, int operand, int64_t i) {
    const ag_array *x = &j->in[operand];
    return widened(load(j, x->data, start[operand] + i * x->stride[x->rank - 2]), 0);
}

/* A product with its derivatives: entry s is that in the directions of the bits of s. */
static void take_factor(const job *j, const int64_t *start, int64_t i, const wide *from, wide *to) {
    wide own[AG_MOST_PROD_DIRECTIONS + 1];
    own[0] = factor(j, start, 0, i);
    for (int k = 1; k < j->operands; k++) own[k] = factor(j, start, k, i);
    for (int s = (1 << (j->operands - 1)) - 1; s >= 0; s--) {
        wide sum = plus_product((wide){0}, from[s], own[0]);
        for (int k = 1; k < j->operands; k++)
            if (s >> (k - 1) & 1) sum = plus_product(sum, from[s ^ 1 << (k - 1)], own[k]);
        to[s] = sum;
    }
}

static void careful_line(const job *j, int64_t line, wide *scratch) {
    int64_t start[AG_MOST_PROD_DIRECTIONS + 1] = {0}, width = 1 << (j->operands - 1);
    for (int k = 0; k < j->operands; k++) start[k] = line_start(&j->in[k], line);
    if (!j->cofactors) {
        wide product = {1, 0};
        for (int64_t i = 0; i < j->n; i++) product = times(product, factor(j, start, 0, i));
        store(j, line, narrowed(product));
        return;
    }
    wide *after = scratch, *before = scratch + width;
    for (int64_t s = 0; s < width; s++) before[s] = after[s] = (wide){s == 0, 0};
    for (int64_t i = 1; i < j->n; i++, before += width)
        take_factor(j, start, i - 1, before, before + width);
    for (int64_t i = j->n - 1, first = dense_start(j, line); i >= 0; i--, before -= width) {
        wide sum = {0};
        for (int64_t s = 0; s < width; s++)
            sum = plus_product(sum, before[s], after[width - 1 - s]);
        store(j, first + i * j->columns, narrowed(sum));
        take_factor(j, start, i, after, after);
    }
}

/* Multiplies lines of dense memory as they are. Returns false if a partial product left the range.
 */
static bool quick_products(const job *j, int64_t first, int64_t count, double *product) {
    const ag_reducer *reducer = ag_reducer_for(AG_PROD, j->in->dtype);
    int64_t size = ag_dtype_size(j->in->dtype);
    const char *x = j->in->data + dense_start(j, first) * size;
    if (fetestexcept(RANGE_FLAGS)) feclearexcept(RANGE_FLAGS);
    reducer->start(count, product);
    if (j->columns == 1)
        reducer->fold_rows(count, j->n, x, product, 1);
    else if (count == j->columns)
        reducer->fold_columns(j->n, count, x, product, 1);
    else
        for (int64_t i = 0; i < j->n; i++)
            reducer->fold_columns(1, count, x + i * j->columns * size, product, 1);
    return !fetestexcept(RANGE_FLAGS);
}

static void round_products(const job *j, int64_t count, const double *product, char *to) {
    ag_cast_kernel(AG_F64, j->in->dtype)(count, (char *[]){(char *)product, to}, 0);
}

/* Each cofactor of a product that is a normal number is a quotient. The products are spread over
 * the results, a block of rows at a time, and divided there. */
static void divide_products(const job *j, int64_t first, int64_t count, const double *product,
                            wide *scratch) {
    double rounded[ITEM];
    round_products(j, count, product, (char *)rounded);
    const ag_dtype dtype = j->in->dtype;
    const bool by_rows = j->columns == 1;
    const int64_t rows = by_rows ? count : j->n, length = by_rows ? j->n : count;
    const int64_t apart = by_rows ? j->n : j->columns, size = ag_dtype_size(dtype);
    const int64_t block = apart == length ? ag_ceil_div(2L * ITEM, length) : 1;
    for (int64_t r = 0; r < rows; r += block) {
        int64_t at = (dense_start(j, first) + r * apart) * size, now = ag_min64(block, rows - r);
        ag_plane products = {(char *)rounded + (by_rows ? r * size : 0), by_rows, !by_rows};
        ag_movers()->of[dtype](now, length, &products, &(ag_plane){j->out + at, length, 1});
        ag_binary_kernel(AG_RULE_div, dtype)(
            now * length, (char *[]){j->out + at, j->in->data + at, j->out + at}, 0);
    }
    const double least = j->single ? FLT_MIN : DBL_MIN, most = j->single ? FLT_MAX : DBL_MAX;
    for (int64_t k = 0; k < count; k++)
        if (!(fabs(product[k]) >= least && fabs(product[k]) <= most))
            careful_line(j, first + k, scratch);
}

/* The lines that follow each other in memory, and the items that they are cut into. */
static int64_t run_length(const job *j) { return j->columns == 1 ? j->lines : j->columns; }
static int64_t items_in_run(const job *j) { return ag_ceil_div(run_length(j), j->each); }

static void perform_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *j = opaque;
    int64_t bytes = j->cofactors ? ag_cofactor_scratch(j->in->type, j->operands, 1) : 0;
    wide *scratch = bytes ? (wide *)(j->scratch + thread * bytes) : NULL;
    int raised = fetestexcept(RANGE_FLAGS);
    fexcept_t flags;
    fegetexceptflag(&flags, RANGE_FLAGS);
    for (int64_t item = begin; item < end; item++) {
        double product[ITEM];
        int64_t within = item % items_in_run(j) * j->each;
        int64_t first = item / items_in_run(j) * run_length(j) + within;
        int64_t count = ag_min64(j->each, run_length(j) - within);
        if (!j->dense || j->operands > 1 || !quick_products(j, first, count, product))
            for (int64_t k = 0; k < count; k++) careful_line(j, first + k, scratch);
        else if (j->cofactors)
            divide_products(j, first, count, product, scratch);
        else
            round_products(j, count, product, j->out + first * ag_dtype_size(j->in->dtype));
    }
    if (raised) fesetexceptflag(&flags, raised);
}

static void perform(job j, int threads) {
    const ag_array *x = j.in;
    j.single = x->dtype == AG_F32, j.dense = ag_is_row_major(x);
    j.n = x->shape[x->rank - 2], j.columns = x->shape[x->rank - 1];
    int64_t matrices = ag_product(x->shape, x->rank - 2);
    j.lines = matrices * j.columns;
    j.each = j.columns == 1 ? ag_min64(ag_ceil_div(FACTORS_IN_ITEM, j.n), ITEM)
                            : ag_even_part(j.columns, ITEM, 1);
    ag_parallel_for((j.columns == 1 ? 1 : matrices) * items_in_run(&j), threads, perform_items, &j);
}

void ag_prod_array(const ag_array *x, char *out) {
    perform((job){.in = x, .operands = 1, .out = out}, ag_threads_for(ag_elements(x->type)));
}

int64_t ag_cofactor_scratch(ag_type type, int operands, int threads) {
    return (type.shape[type.rank - 2] + 1) * ((int64_t)sizeof(wide) << (operands - 1)) * threads;
}

void ag_cofactor_array(const ag_array *in, int operands, char *out, char *scratch, int threads) {
    perform(
        (job){.in = in, .operands = operands, .cofactors = true, .out = out, .scratch = scratch},
        threads);
}
