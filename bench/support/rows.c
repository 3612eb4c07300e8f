/* From a workload to the rows that are timed. */
#include "workloads.h"

#include <math.h>

ag_tensor *stream_tensor(ag_ctx *ctx, int stream, ag_dtype dtype, ag_ints shape, double low,
                         double high) {
    ag_mark mark = ag_mark_now(ctx);
    rng numbers = stream_of(stream);
    ag_tensor *x = random_tensor(&numbers, ctx, dtype, shape, low, high);
    ag_collect(mark, AG_LIST(x));
    return x;
}

void add_parameter(bench_problem *p, ag_ints shape, double low, double high) {
    p->inputs[p->input_count++] =
        stream_tensor(p->ctx, p->parameter_count++, p->dtype, shape, low, high);
}

void add_weights(bench_problem *p, ag_ints shape) {
    int64_t fan_in = shape.count == 4 ? shape.at[1] * shape.at[2] * shape.at[3] : shape.at[0];
    double bound = pow((double)fan_in, -0.5);
    add_parameter(p, shape, -bound, bound);
}

void add_data(bench_problem *p, ag_dtype dtype, ag_ints shape, double low, double high) {
    int stream = 100 + p->input_count - p->parameter_count;
    p->inputs[p->input_count++] = stream_tensor(p->ctx, stream, dtype, shape, low, high);
}

void problem_init(bench_problem *p, ag_ctx *ctx, const workload *w, bool large, double scale) {
    *p = (bench_problem){.ctx = ctx, .dtype = w->dtype};
    for (int k = 0; k < 4; k++) p->sizes[k] = w->sizes[large][k];
    p->sizes[0] = (int64_t)fmin(fmax(1, (double)p->sizes[0] * scale), INT32_MAX);
    p->function = ag_function(ctx, w->body, p);
    w->make_inputs(p);
    for (int k = 0; k < p->parameter_count; k++)
        p->inputs[p->input_count + k] =
            stream_tensor(ctx, 200 + k, p->dtype, ag_shape_of(p->inputs[k]), -1, 1);
}

ag_ints problem_wrt(const bench_problem *p) {
    static const int64_t positions[MAX_PARAMETERS] = {0, 1, 2, 3, 4, 5};
    return (ag_ints){positions, p->parameter_count};
}

const char *mode_name(bench_mode mode) {
    static const char *const names[] = {"", "grad", "jvp", "hvp", "hessian", "jacobian", "value"};
    return names[mode];
}

static void add_block(bench_row *row, const bench_problem *p, ag_ints outer, ag_ints inner) {
    int64_t shape[2 * AG_MAX_RANK] = {0};
    for (int k = 0; k < outer.count; k++) shape[k] = outer.at[k];
    for (int k = 0; k < inner.count; k++) shape[outer.count + k] = inner.at[k];
    row->out[row->out_count++] =
        ag_zeros(p->ctx, p->dtype, (ag_ints){shape, outer.count + inner.count});
}

bench_row problem_row(const bench_problem *p, bench_mode mode) {
    ag_ints wrt = problem_wrt(p), first = ag_shape_of(p->inputs[0]);
    bench_row row = {.in = problem_inputs(p)};
    if (mode == MODE_VALUE) {
        row.function = p->function;
        add_block(&row, p, p->result_shape, AG_SCALAR);
        return row;
    }
    if (mode == MODE_JACOBIAN && p->sparse) {
        row.function =
            ag_sparse_jacobian(p->function, wrt, row.in, (ag_sparse_options){.dense = true});
        ag_pattern pattern = ag_pattern_of(row.function);
        add_block(&row, p, AG_SHAPE(pattern.rows), AG_SHAPE(pattern.columns));
        return row;
    }
    if (mode == MODE_HESSIAN || mode == MODE_JACOBIAN) {
        row.function = mode == MODE_HESSIAN ? ag_hessian(p->function, wrt)
                                            : ag_jacobian(p->function, wrt, AG_AUTO);
        add_block(&row, p, mode == MODE_HESSIAN ? first : p->result_shape, first);
        return row;
    }

    row.function = mode == MODE_JVP ? p->function : ag_value_and_grad(p->function, wrt);
    if (mode != MODE_GRAD) {
        row.function = ag_jvp(row.function, wrt);
        row.in.count += wrt.count;
    }
    add_block(&row, p, AG_SCALAR, AG_SCALAR);
    /* An hvp row wants neither the gradient nor the value's tangent. */
    for (int k = 0; mode == MODE_HVP && k <= wrt.count; k++) row.out[row.out_count++] = AG_SKIP;
    row.first_derivative = row.out_count;
    for (int k = 0; k < (mode == MODE_JVP ? 1 : wrt.count); k++)
        add_block(&row, p, AG_SCALAR, mode == MODE_JVP ? AG_SCALAR : ag_shape_of(p->inputs[k]));

    /* Either mode adds one product for each operand that varies; an hvp does so twice over,
     * less the products of the gradient that it skips. */
    row.flops = mode == MODE_HVP ? 3 * p->flops_one_varies + 8 * p->flops_both_vary
                                 : 2 * p->flops_one_varies + 3 * p->flops_both_vary;
    return row;
}
