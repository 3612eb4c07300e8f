/* The derivatives of the op of block_sum.h. A step lists in its attribute the derivatives that were
 * taken of the formula, so equal steps are seen to be equal, and share their plans. */
#include "control/block_sum.h"

#include "reverse/derived.h"

/* In the attribute, a derivative is these three numbers, then `wrt`, then `seeded`. */
enum { ORDER, VARIED, SEEDS, DERIVATIVE_HEADER };

static int64_t *append(int64_t *to, ag_ints words) {
    for (int k = 0; k < words.count; k++) *to++ = words.at[k];
    return to;
}

static int64_t *append_chosen(int64_t *to, const int64_t *from, ag_ints positions) {
    for (int k = 0; k < positions.count; k++) *to++ = from[positions.at[k]];
    return to;
}

void ag_sum_blocks(const ag_block_sum *sum, bool lower, ag_list in, const ag_type *type,
                   const int64_t *sides, ag_tensor **out) {
    ag_ctx *ctx = in.at[0]->ctx;
    int tensors = in.count + sum->results;
    AG_TEMPORARY(ctx, int64_t, attr, 1 + tensors);
    if (attr) append(append(attr, AG_INTS(lower)), (ag_ints){sides, tensors});
    ag_dispatch(&(ag_step){&sum->op, ctx, in, type, sum->results, {attr, 1 + tensors}, NULL}, out);
}

/* A tangent or a cotangent has the side of its tensor. */
static void sum_derivative(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    const int64_t *of_inputs = ag_sides_in(step->attr, step->in.count, step->outputs);
    ag_ints before = {step->attr.at, (int)(of_inputs - step->attr.at)};
    ag_ints of_results = {of_inputs + step->in.count, step->outputs};
    bool forward = !d->seeded.count;
    int outputs = forward ? (d->order + 1) * step->outputs : d->wrt.count;
    int words =
        before.count + DERIVATIVE_HEADER + d->wrt.count + d->seeded.count + d->in.count + outputs;
    int64_t *attr = ag_scratch(step->ctx, sizeof *attr * (size_t)words);
    if (!attr) return;
    int64_t *end = append(append(attr, before), AG_INTS(d->order, d->wrt.count, d->seeded.count));
    end = append(append(append(end, d->wrt), d->seeded), (ag_ints){of_inputs, step->in.count});
    if (forward) {
        for (int n = 0; n < d->order; n++) end = append_chosen(end, of_inputs, d->wrt);
        for (int n = 0; n <= d->order; n++) end = append(end, of_results);
    } else {
        append_chosen(append_chosen(end, of_results.at, d->seeded), of_inputs, d->wrt);
    }
    ag_dispatch(&(ag_step){step->op, step->ctx, d->in, d->type, outputs, {attr, words}, NULL}, out);
}

void ag_push_block_sum(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                       ag_tensor **out_tangent) {
    ag_push_series_derived(step, order, tangent, out, out_tangent, sum_derivative);
}

void ag_pull_block_sum(const ag_pull *pull, ag_tensor **gradient) {
    ag_pull_derived(pull, gradient, sum_derivative);
}

typedef struct {
    ag_fn fn;
    const ag_block_sum *sum;
    bool triangle;
} formula_fn;

static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const formula_fn *self = (formula_fn *)f;
    (void)ctx;
    self->sum->formula(in, self->triangle, out);
}

ag_fn *ag_block_function(const ag_step *step, bool triangle) {
    static const ag_fn_kind kind = {.name = "block_sum", .invoke = invoke_formula};
    const ag_block_sum *sum = (const ag_block_sum *)step->op;
    formula_fn *self = ag_fn_new(step->ctx, &kind, sizeof *self, sum->results, NULL, AG_NO_ATTR);
    if (self) self->sum = sum, self->triangle = triangle;
    ag_fn *f = (ag_fn *)self;
    const int64_t *end = ag_sides_in(step->attr, step->in.count, step->outputs);
    for (const int64_t *word = step->attr.at + 1; f && word < end;) {
        ag_derivation d = {{word + DERIVATIVE_HEADER, (int)word[VARIED]},
                           .order = (int)word[ORDER]};
        d.seeded = (ag_ints){d.wrt.at + d.wrt.count, (int)word[SEEDS]};
        f = ag_derived(step->ctx, f, &d);
        word = d.seeded.at + d.seeded.count;
    }
    return f;
}
