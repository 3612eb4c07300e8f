/* The benchmark's small rows give the derivatives that JAX gives, eager and compiled. */
#include "support/workloads.h"
#include "support/compare.h"
#include "support/fingerprint.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

/* From bench/python/run.py jax small. */
static const struct {
    const char *row;
    double norm;
} references[] = {
    {"activations/grad", 64.90224852705322},  {"activations/hvp", 14.717517285586652},
    {"rosenbrock/grad", 15881.272341621136},  {"rosenbrock/hvp", 11626.301961150872},
    {"options/jvp", 375.9484942029418},       {"options/grad", 892.09418807483},
    {"logistic/grad", 0.07654882410588346},   {"logistic/hvp", 0.17387010584883783},
    {"logistic/hessian", 0.3186054074412211}, {"mlp/grad", 0.5260992838326465},
    {"mlp/jvp", 0.11337324231863022},         {"mlp/hvp", 3.179166477695148},
    {"cnn/grad", 1.2696806553758382},         {"cnn/hvp", 13.380478188688059},
    {"attention/grad", 0.23495340776484783},  {"attention/jvp", 0.19147254526615143},
    {"pinn/grad", 0.1831763242409178},        {"brusselator/jacobian", 391.65438106458737},
    {"rollout/jacobian", 0.105610102605077},
};

static double reference_norm(const char *row) {
    for (size_t k = 0; k < sizeof references / sizeof *references; k++)
        if (strcmp(row, references[k].row) == 0) return references[k].norm;
    return NAN;
}

static void check_row(const workload *w, bench_mode mode, bool compiled) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    bench_problem problem;
    problem_init(&problem, ctx, w, false, 1);
    bench_row row = problem_row(&problem, mode);
    ag_call(compiled ? ag_compile(row.function) : row.function, row.in,
            (ag_slots){row.out, row.out_count});
    phrase name = say("%s/%s", w->name, mode_name(mode));
    double norm = fingerprint_of((ag_list){row.out + row.first_derivative,
                                           row.out_count - row.first_derivative})
                      .norm;
    double expected = reference_norm(name.text);
    cr_expect_leq(fabs(norm / expected - 1), w->dtype == AG_F32 ? 1e-5 : 1e-10,
                  "%s, %s: the norm is %.12g, not %.12g %s", name.text,
                  compiled ? "compiled" : "eager", norm, expected, ag_message(ctx));
    ag_ctx_free(ctx);
}

Test(workloads, norms_match_the_peers) {
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++)
        for (const bench_mode *mode = w->modes; *mode; mode++) {
            check_row(w, *mode, false);
            check_row(w, *mode, true);
        }
}
