/* The workloads of python/workloads.py, on the same inputs bit for bit. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "support/random.h"

#include <ambigrad/ambigrad.h>

enum { MAX_PARAMETERS = 6, MAX_PROBLEM_INPUTS = 2 * MAX_PARAMETERS + 2 };

typedef enum {
    MODE_NONE,
    MODE_GRAD,
    MODE_JVP,
    MODE_HVP,
    MODE_HESSIAN,
    MODE_JACOBIAN,
    MODE_VALUE
} bench_mode;

/* A workload at one size. Its context owns the tensors and the function, which borrows the
 * problem. */
typedef struct {
    ag_ctx *ctx;
    ag_dtype dtype;
    int64_t sizes[4];
    ag_fn *function;
    /* The parameters, which vary, then the data, then a tangent for each parameter. */
    ag_tensor *inputs[MAX_PROBLEM_INPUTS];
    int parameter_count, input_count; /* the second counts no tangent */
    ag_ints result_shape;
    bool sparse; /* a user would find its Jacobian by ag_sparse_jacobian() */
    /* Floating-point operations of the function's matrix products and convolutions: of those in
     * which one operand varies, and of those in which both do. */
    double flops_one_varies, flops_both_vary;
} bench_problem;

typedef struct {
    const char *name;
    ag_dtype dtype;
    int64_t sizes[2][4]; /* small and large */
    bench_mode modes[4]; /* ends with MODE_NONE */
    ag_body *body;
    void (*make_inputs)(bench_problem *p);
} workload;

enum { WORKLOAD_COUNT = 10 };
/* The headline's workloads, and more programs of the kinds that users bring. */
extern const workload workloads[WORKLOAD_COUNT], programs[WORKLOAD_COUNT];
#define WORKLOAD(name, dtype, ...)                                                                 \
    { #name, dtype, __VA_ARGS__, name, name##_inputs }

/* One of the streams of random numbers that python/workloads.py has too. */
static inline rng stream_of(int stream) {
    return (rng){((uint64_t)stream << 32) * RANDOM_INCREMENT};
}

/* Row-major elements in [low, high), from that stream. */
ag_tensor *stream_tensor(ag_ctx *ctx, int stream, ag_dtype dtype, ag_ints shape, double low,
                         double high);

/* For `make_inputs`. Weights are parameters within 1 / sqrt(fan-in). */
void add_parameter(bench_problem *p, ag_ints shape, double low, double high);
void add_weights(bench_problem *p, ag_ints shape);
void add_data(bench_problem *p, ag_dtype dtype, ag_ints shape, double low, double high);

/* Sets up `*p` in `ctx`. `scale` multiplies the first size. */
void problem_init(bench_problem *p, ag_ctx *ctx, const workload *w, bool large, double scale);

static inline ag_list problem_inputs(const bench_problem *p) {
    return (ag_list){p->inputs, p->input_count};
}
ag_ints problem_wrt(const bench_problem *p);

/* One row of the benchmark: a problem's derivative, and the slots to call it with. */
typedef struct {
    ag_fn *function;
    ag_list in;
    /* Tensors for the value and the derivative; AG_SKIP for results that the row does not ask for.
     */
    ag_tensor *out[2 * MAX_PARAMETERS + 2];
    int out_count, first_derivative;
    double flops; /* of the products that the row cannot do without; 0 if they are not counted */
} bench_row;

const char *mode_name(bench_mode mode);
bench_row problem_row(const bench_problem *p, bench_mode mode);

#endif
