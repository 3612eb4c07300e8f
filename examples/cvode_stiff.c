/* libraries: sundials_cvode sundials_nvecserial */
/* SUNDIALS' CVODE on Robertson's stiff reactions, by Newton-Krylov with Jacobian-vector products.
 */
#include "support/verdict.h"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_spgmr.h>

#if SUNDIALS_VERSION_MAJOR < 7
#define SUN_COMM_NULL NULL
#endif

#define ARRAY(vector) AG_1D(NV_DATA_S(vector), NV_LENGTH_S(vector))

static ag_tensor *reactions(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = in.at[0];
    ag_tensor *da = AG_MATH(1e4 * y[1] * y[2] - 0.04 * y[0], y);
    ag_tensor *dc = AG_MATH(3e7 * square(y[1]), y);
    return AG_MATH(stack((da, -da - dc, dc), 0), da, dc);
}

/* One function serves both callbacks: its plan computes only the results that are asked for. */
static int rates(double t, N_Vector y, N_Vector rate, void *jvp) {
    (void)t;
    return -(int)ag_call_arrays(jvp, AG_INPUTS(ARRAY(y), ARRAY(y)),
                                AG_OUTPUTS(ARRAY(rate), AG_0D(NULL)));
}

static int product(N_Vector v, N_Vector jv, double t, N_Vector y, N_Vector rate, void *jvp,
                   N_Vector scratch) {
    (void)t, (void)rate, (void)scratch;
    return -(int)ag_call_arrays(jvp, AG_INPUTS(ARRAY(y), ARRAY(v)),
                                AG_OUTPUTS(AG_0D(NULL), ARRAY(jv)));
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    double amounts[] = {1, 0, 0}, t;
    SUNContext sundials;
    SUNContext_Create(SUN_COMM_NULL, &sundials);
    N_Vector y = N_VMake_Serial(3, amounts, sundials);
    SUNLinearSolver gmres = SUNLinSol_SPGMR(y, SUN_PREC_NONE, 3, sundials);
    void *cvode = CVodeCreate(CV_BDF, sundials);
    CVodeInit(cvode, rates, 0, y);
    CVodeSetUserData(cvode, ag_compile(ag_jvp(ag_function(ctx, reactions, NULL), AG_WRT(0))));
    CVodeSStolerances(cvode, 1e-9, 1e-14);
    CVodeSetMaxNumSteps(cvode, 2000);
    CVodeSetLinearSolver(cvode, gmres, NULL);
    CVodeSetJacTimes(cvode, NULL, product);
    bool solved = CVode(cvode, 40, y, &t, CV_NORMAL) == CV_SUCCESS;

    long steps, products;
    CVodeGetNumSteps(cvode, &steps);
    CVodeGetNumJtimesEvals(cvode, &products);
    printf("y(%g) = %.7f %.7e %.7f, by %ld steps and %ld products\n", t, amounts[0], amounts[1],
           amounts[2], steps, products);
    CVodeFree(&cvode);
    SUNLinSolFree(gmres);
    N_VDestroy(y);
    SUNContext_Free(&sundials);
    double known[] = {0.7158271, 9.185535e-6, 0.2841637};
    return verdict(ctx, solved && products > 0 &&
                            ag_allclose(ag_wrap(ctx, AG_F64, AG_SHAPE(3), amounts),
                                        ag_wrap(ctx, AG_F64, AG_SHAPE(3), known), 1e-6, 0));
}
