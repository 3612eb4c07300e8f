/* The patterns of selection, indexing, running sums and cofactors. */
#include "ops/patterns.h"

#include "ops/rules.h"

void ag_where_pattern(ag_dependence *trace) {
    ag_set *const *in = trace->in;
    bool constant = !trace->step->in.at[0]->level;
    for (int64_t k = 0, n = ag_elements(trace->step->type[0]); k < n; k++)
        trace->out[0][k] = in[0][k] == AG_ALWAYS_ZERO ? in[2][k]
                           : constant                 ? in[1][k]
                                                      : ag_union(trace, in[1][k], in[2][k]);
}

/* The lines of a row-major array along the axis that the step's attribute counts from the end. */
typedef struct {
    int64_t count, length, stride;
} lines;

static lines lines_along(const ag_tensor *x, int axis) {
    int64_t stride = ag_product(x->shape + axis + 1, x->rank - axis - 1);
    return (lines){ag_product(x->shape, axis) * stride, x->shape[axis], stride};
}

static lines lines_of(const ag_dependence *trace, const ag_tensor *x) {
    return lines_along(x, x->rank + (int)trace->step->attr.at[0]);
}

static int64_t line_start(lines l, int64_t k) {
    return k / l.stride * l.length * l.stride + k % l.stride;
}

typedef enum { GATHERS, ADDS, OVERWRITES } indexing;

/* Joins the elements of the first operand with those that the index addresses in `sets`. */
static void follow_index(ag_dependence *trace, indexing how) {
    const bool scatters = how != GATHERS;
    const ag_step *step = trace->step;
    ag_tensor *index = step->in.at[1];
    lines whole = lines_of(trace, step->in.at[0]), picked = lines_of(trace, index);
    lines from = scatters ? picked : whole, to = scatters ? whole : picked;
    const int64_t *constant = index->level ? NULL : ag_data(index);
    for (int64_t k = 0; k < whole.count && !step->ctx->status; k++) {
        const ag_set *source = trace->in[scatters ? 2 : 0] + line_start(from, k);
        ag_set *target = trace->out[0] + line_start(to, k);
        if (!constant) {
            ag_set any = ag_union_of(trace, source, from.length, from.stride);
            for (int64_t j = 0; j < to.length; j++)
                target[j * to.stride] = ag_union(trace, target[j * to.stride], any);
            continue;
        }
        const int64_t *line = constant + line_start(picked, k);
        for (int64_t j = 0; j < picked.length; j++) {
            int64_t given = line[j * picked.stride], i = given < 0 ? given + whole.length : given;
            if (i < 0 || i >= whole.length) {
                ag_error(step->ctx, AG_ERROR_INDEX, step->op->name, step->in,
                         "index %lld is out of range for an axis of size %lld", (long long)given,
                         (long long)whole.length);
                return;
            }
            ag_set *sum = &target[(scatters ? i : j) * to.stride];
            if (how == OVERWRITES) *sum = AG_ALWAYS_ZERO;
            *sum = ag_union(trace, *sum, source[(scatters ? j : i) * from.stride]);
        }
    }
}

void ag_gather_pattern(ag_dependence *trace) { follow_index(trace, GATHERS); }

static void scatter_pattern(ag_dependence *trace, indexing how) {
    for (int64_t k = 0; k < trace->step->in.at[0]->count; k++) trace->out[0][k] = trace->in[0][k];
    follow_index(trace, how);
}

void ag_scatter_pattern(ag_dependence *trace) { scatter_pattern(trace, ADDS); }
void ag_overwrite_pattern(ag_dependence *trace) { scatter_pattern(trace, OVERWRITES); }

/* The last input has the terms. A recurrence has its links before them, and each counts from the
 * second of the two places that it joins. */
void ag_cumsum_pattern(ag_dependence *trace) {
    const int terms = trace->step->in.count - 1;
    lines l = lines_of(trace, trace->step->in.at[0]);
    bool backwards = trace->step->attr.at[1];
    int64_t step = backwards ? -l.stride : l.stride;
    for (int64_t k = 0; k < l.count; k++) {
        ag_set sum = AG_ALWAYS_ZERO;
        int64_t at = line_start(l, k) + (backwards ? (l.length - 1) * l.stride : 0);
        for (int64_t j = 0; j < l.length; j++, at += step) {
            if (terms && j) sum = ag_union(trace, sum, trace->in[0][backwards ? at - step : at]);
            trace->out[0][at] = sum = ag_union(trace, sum, trace->in[terms][at]);
        }
    }
}

/* Each depends on all of its line but its own place. */
void ag_cofactor_pattern(ag_dependence *trace) {
    const ag_list in = trace->step->in;
    lines l = lines_along(in.at[0], in.at[0]->rank - 2);
    for (int64_t k = 0; k < 2 * l.count; k++) {
        ag_set passed = AG_INDEPENDENT;
        int64_t at = line_start(l, k / 2) + (k % 2 ? (l.length - 1) * l.stride : 0);
        for (int64_t j = 0; j < l.length; j++, at += k % 2 ? -l.stride : l.stride) {
            trace->out[0][at] = ag_union(trace, trace->out[0][at], passed);
            for (int i = 0; i < in.count; i++) passed = ag_union(trace, passed, trace->in[i][at]);
        }
    }
}

void ag_lines_pattern(ag_dependence *trace) {
    const ag_type *type = trace->step->type;
    lines from = lines_of(trace, trace->step->in.at[0]), to = from;
    to.length = type->shape[type->rank + trace->step->attr.at[0]];
    for (int64_t k = 0; k < from.count; k++) {
        ag_set all =
            ag_union_of(trace, trace->in[0] + line_start(from, k), from.length, from.stride);
        for (int64_t j = 0; j < to.length; j++)
            trace->out[0][line_start(to, k) + j * to.stride] = all;
    }
}
