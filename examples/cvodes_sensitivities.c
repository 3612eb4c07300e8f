/* libraries: sundials_cvodes sundials_nvecserial */
/* The sensitivities of a stiff system, Robertson's reactions, to its three rate constants.
 * SUNDIALS' CVODES takes the implicit steps, and each of its callbacks is a plan. */
#include "support/verdict.h"

#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#if SUNDIALS_VERSION_MAJOR < 7
#define SUN_COMM_NULL NULL
#endif

enum { SPECIES = 3, CONSTANTS = 3 };

#define ARRAY(vector) AG_1D(NV_DATA_S(vector), SPECIES)

/* (amounts, constants) -> rates */
static ag_tensor *reactions(ag_list in, void *user) {
    (void)user;
    ag_tensor *a = ag_at(in.at[0], 0), *b = ag_at(in.at[0], 1), *c = ag_at(in.at[0], 2);
    ag_tensor *flow = ag_mul(in.at[1], ag_stack(AG_LIST(a, ag_mul(b, c), ag_square(b)), 0));
    ag_tensor *da = ag_sub(ag_at(flow, 1), ag_at(flow, 0)), *dc = ag_at(flow, 2);
    return ag_stack(AG_LIST(da, ag_neg(ag_add(da, dc)), dc), 0);
}

/* SUNDIALS stores a matrix by columns. */
static ag_tensor *transposed(ag_list in, void *jacobian) {
    return ag_transpose(ag_eval(jacobian, in), 0, 1);
}

typedef struct {
    ag_fn *rates, *jacobian, *jvp;
    double constants[CONSTANTS];
} model;

static int rates(double t, N_Vector y, N_Vector rate, void *user) {
    const model *m = user;
    (void)t;
    return -(int)ag_call_arrays(m->rates, AG_INPUTS(ARRAY(y), AG_1D(m->constants, CONSTANTS)),
                                AG_OUTPUTS(ARRAY(rate)));
}

static int jacobian(double t, N_Vector y, N_Vector rate, SUNMatrix matrix, void *user,
                    N_Vector scratch1, N_Vector scratch2, N_Vector scratch3) {
    const model *m = user;
    (void)t, (void)rate, (void)scratch1, (void)scratch2, (void)scratch3;
    return -(int)ag_call_arrays(m->jacobian, AG_INPUTS(ARRAY(y), AG_1D(m->constants, CONSTANTS)),
                                AG_OUTPUTS(AG_2D(SM_DATA_D(matrix), SPECIES, SPECIES)));
}

/* The rate of the sensitivity s to constant k is the JVP along s and that constant. */
static int sensitivity_rates(int count, double t, N_Vector y, N_Vector rate, int k, N_Vector s,
                             N_Vector s_rate, void *user, N_Vector scratch1, N_Vector scratch2) {
    const model *m = user;
    double unit[CONSTANTS] = {0};
    unit[k] = 1;
    (void)count, (void)t, (void)rate, (void)scratch1, (void)scratch2;
    return -(int)ag_call_arrays(
        m->jvp,
        AG_INPUTS(ARRAY(y), AG_1D(m->constants, CONSTANTS), ARRAY(s), AG_1D(unit, CONSTANTS)),
        AG_OUTPUTS(AG_0D(NULL), ARRAY(s_rate)));
}

/* Integrates to `end`, in place. */
static bool solve(model *m, double end, double *amounts, double sensitivity[CONSTANTS][SPECIES]) {
    SUNContext sundials;
    SUNContext_Create(SUN_COMM_NULL, &sundials);
    N_Vector y = N_VMake_Serial(SPECIES, amounts, sundials), s[CONSTANTS];
    for (int k = 0; k < CONSTANTS; k++) s[k] = N_VMake_Serial(SPECIES, sensitivity[k], sundials);
    SUNMatrix matrix = SUNDenseMatrix(SPECIES, SPECIES, sundials);
    SUNLinearSolver lu = SUNLinSol_Dense(y, matrix, sundials);
    void *cvodes = CVodeCreate(CV_BDF, sundials);
    CVodeInit(cvodes, rates, 0, y);
    CVodeSetUserData(cvodes, m);
    CVodeSStolerances(cvodes, 1e-9, 1e-14);
    CVodeSetMaxNumSteps(cvodes, 5000);
    CVodeSetLinearSolver(cvodes, lu, matrix);
    CVodeSetJacFn(cvodes, jacobian);
    CVodeSensInit1(cvodes, CONSTANTS, CV_STAGGERED, sensitivity_rates, s);
    /* The steps are to follow the sensitivities too, each on the scale of its constant. */
    CVodeSetSensErrCon(cvodes, SUNTRUE);
    CVodeSetSensParams(cvodes, NULL, m->constants, NULL);
    CVodeSensEEtolerances(cvodes);
    double t;
    bool solved = CVode(cvodes, end, y, &t, CV_NORMAL) == CV_SUCCESS &&
                  CVodeGetSens(cvodes, &t, s) == CV_SUCCESS;
    CVodeFree(&cvodes);
    SUNLinSolFree(lu);
    SUNMatDestroy(matrix);
    for (int k = 0; k < CONSTANTS; k++) N_VDestroy(s[k]);
    N_VDestroy(y);
    SUNContext_Free(&sundials);
    return solved;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *f = ag_function(ctx, reactions, NULL);
    model m = {ag_compile(f),
               ag_compile(ag_function(ctx, transposed, ag_jacobian(f, AG_WRT(0), AG_FORWARD))),
               ag_compile(ag_jvp(f, AG_WRT(0, 1))),
               {0.04, 1e4, 3e7}};
    const double end = 40;
    double amounts[SPECIES] = {1, 0, 0}, sensitivity[CONSTANTS][SPECIES] = {{0}};
    bool right = solve(&m, end, amounts, sensitivity);
    ag_tensor *s = ag_from(ctx, AG_F64, AG_SHAPE(CONSTANTS, SPECIES), sensitivity);
    ag_print(stdout, s);

    /* Scaling all constants only scales time, so their sum times s is t y'. The first species'
     * sensitivities are those of central differences of SciPy's Radau. */
    ag_tensor *constants = ag_from(ctx, AG_F64, AG_SHAPE(CONSTANTS), m.constants);
    ag_tensor *rate =
        ag_eval(f, AG_LIST(ag_from(ctx, AG_F64, AG_SHAPE(SPECIES), amounts), constants));
    ag_tensor *known =
        ag_from(ctx, AG_F64, AG_SHAPE(CONSTANTS), (double[]){-4.247559, 1.373081e-5, -2.288355e-9});
    return verdict(ctx, right &&
                            ag_allclose(ag_matmul(constants, s), ag_mul(end, rate), 1e-5, 1e-8) &&
                            ag_allclose(ag_at(ag_transpose(s, 0, 1), 0), known, 1e-5, 0));
}
