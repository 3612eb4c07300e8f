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
    fingerprint derivative;
} references[] = {
    {"activations/grad", {64.90224852705322, -48.68873976520801}},
    {"activations/hvp", {14.717517285586652, -2.1902476419381416}},
    {"rosenbrock/grad", {15881.272341621136, -16829.35190048268}},
    {"rosenbrock/hvp", {11626.301961150872, -3661.75893166911}},
    {"options/jvp", {375.9484942029418, -40.864438376645445}},
    {"options/grad", {892.09418807483, -259.4227922580939}},
    {"logistic/grad", {0.07654882410588346, -0.02778402332025321}},
    {"logistic/hvp", {0.17387010584883783, -0.1292444287309297}},
    {"logistic/hessian", {0.3186054074412211, 0.0011824859200742846}},
    {"mlp/grad", {0.5260992838326465, -0.5024239198286827}},
    {"mlp/jvp", {0.11337324231863022, -0.012323322355739566}},
    {"mlp/hvp", {3.179166477695148, 2.0932446324437106}},
    {"cnn/grad", {1.2696806553758382, 0.12883679384442426}},
    {"cnn/hvp", {13.380478188688059, -3.4312120836291378}},
    {"attention/grad", {0.23495340776484783, -0.11431307846492209}},
    {"attention/jvp", {0.19147254526615143, -0.020812474997045638}},
    {"pinn/grad", {0.1831763242409178, -0.018373205465582576}},
    {"brusselator/jacobian", {391.65438106458737, 394.0668846157514}},
    {"rollout/jacobian", {0.105610102605077, 0.020193733983044568}},
};

static fingerprint reference_of(const char *row) {
    for (size_t k = 0; k < sizeof references / sizeof *references; k++)
        if (strcmp(row, references[k].row) == 0) return references[k].derivative;
    return (fingerprint){NAN, NAN};
}

static void check_row(const workload *w, bench_mode mode, bool compiled) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    bench_problem problem;
    problem_init(&problem, ctx, w, false, 1);
    bench_row row = problem_row(&problem, mode);
    ag_call(compiled ? ag_compile(row.function) : row.function, row.in,
            (ag_slots){row.out, row.out_count});
    phrase name = say("%s/%s", w->name, mode_name(mode));
    fingerprint got = fingerprint_of(
        (ag_list){row.out + row.first_derivative, row.out_count - row.first_derivative});
    fingerprint expected = reference_of(name.text);
    cr_expect(fingerprints_agree(expected, got, w->dtype == AG_F32 ? 1e-5 : 1e-10),
              "%s, %s: the norm and the projection are %.12g and %.12g, not %.12g and %.12g %s",
              name.text, compiled ? "compiled" : "eager", got.norm, got.projection, expected.norm,
              expected.projection, ag_message(ctx));
    ag_ctx_free(ctx);
}

Test(workloads, derivatives_match_the_peers) {
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++)
        for (const bench_mode *mode = w->modes; *mode; mode++) {
            check_row(w, *mode, false);
            check_row(w, *mode, true);
        }
}
