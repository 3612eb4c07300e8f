#include "control/gmres.h"

#include <cblas.h>
#include <math.h>
#include <stdint.h>

/* A cycle that leaves more of the residual than this has stalled, and so would the next. */
#define STALLED 0.9999

/* The products that estimate the sizes of the rows, and how far below the largest one is scaled. */
#define PROBES 3
#define SMALL_ROW 1e-3

typedef struct {
    const ag_gmres_problem *problem;
    double *basis;    /* `restart` + 1 orthonormal vectors */
    double *triangle; /* the Hessenberg matrix after its rotations, packed by columns */
    double *cosine, *sine, *rotated; /* the rotations, and the right side after them */
    const double *weight;            /* of each row; NULL if all are 1 */
    int products;
} solver;

static size_t packed(int columns) { return (size_t)columns * ((size_t)columns + 1) / 2; }

size_t ag_gmres_doubles(const ag_gmres_problem *problem) {
    size_t vectors = (size_t)problem->restart + 1;
    return vectors * ((size_t)problem->n + 3) + packed(problem->restart) + 2 * (size_t)problem->n;
}

static double *vector(const solver *s, int k) {
    return s->basis + (size_t)k * (size_t)s->problem->n;
}

static bool multiply(solver *s, const double *v, double *product) {
    s->products++;
    if (!s->problem->multiply(v, product, s->problem->user)) return false;
    for (int i = 0; s->weight && i < s->problem->n; i++) product[i] *= s->weight[i];
    return true;
}

/* An equation in much smaller units than the others would not show in the norm of the residual, and
 * could be left unsolved. Products with pseudo-random vectors find such rows, roughly. */
static bool weigh_rows(solver *s, double *size) {
    int n = s->problem->n;
    double *probe = vector(s, 0), *image = vector(s, 1);
    uint64_t bits = 1;
    for (int k = 0; k < PROBES; k++) {
        for (int i = 0; i < n; i++) {
            bits = bits * 6364136223846793005U + 1442695040888963407U; /* Knuth's MMIX */
            double magnitude = 1 + (double)(int32_t)(bits >> 32 & 0xffffff) * 0x1p-24;
            probe[i] = (double)(1 - 2 * (int)(bits >> 63)) * magnitude;
        }
        if (!s->problem->multiply(probe, image, s->problem->user)) return false;
        for (int i = 0; i < n; i++)
            size[i] = k && size[i] > fabs(image[i]) ? size[i] : fabs(image[i]);
    }
    double largest = size[cblas_idamax(n, size, 1)];
    for (int i = 0; i < n; i++) {
        bool small = size[i] < SMALL_ROW * largest && largest / size[i] < INFINITY;
        size[i] = small ? largest / size[i] : 1;
        if (small) s->weight = size;
    }
    return true;
}

/* Not by the reciprocal, which overflows for the smallest norms. */
static void divide(int n, const double *x, double by, double *quotient) {
    for (int i = 0; i < n; i++) quotient[i] = x[i] / by;
}

/* Adds vector k + 1 and column k. False if the product fails or gives no new direction. */
static bool extend(solver *s, int k) {
    int n = s->problem->n;
    double *next = vector(s, k + 1), *column = s->triangle + packed(k);
    if (!multiply(s, vector(s, k), next)) return false;
    for (int j = 0; j <= k; j++) {
        column[j] = cblas_ddot(n, vector(s, j), 1, next, 1);
        cblas_daxpy(n, -column[j], vector(s, j), 1, next, 1);
    }
    double below = cblas_dnrm2(n, next, 1);
    if (below > 0) divide(n, next, below, next);
    for (int j = 0; j < k; j++) {
        double upper = s->cosine[j] * column[j] + s->sine[j] * column[j + 1];
        column[j + 1] = s->cosine[j] * column[j + 1] - s->sine[j] * column[j];
        column[j] = upper;
    }
    double diagonal = hypot(column[k], below);
    if (!(diagonal > 0 && diagonal < INFINITY)) return false;
    s->cosine[k] = column[k] / diagonal;
    s->sine[k] = below / diagonal;
    column[k] = diagonal;
    s->rotated[k + 1] = -s->sine[k] * s->rotated[k];
    s->rotated[k] *= s->cosine[k];
    return true;
}

/* Improves `x`, whose residual is in the first vector. */
static void cycle(solver *s, double residual, double *x) {
    const ag_gmres_problem *p = s->problem;
    divide(p->n, s->basis, residual, s->basis);
    s->rotated[0] = residual;
    int k = 0;
    /* The estimate aims lower, since rounding makes the true residual larger. */
    while (k < p->restart && s->products + 1 < p->max_products &&
           fabs(s->rotated[k]) > 0.5 * p->tolerance && extend(s, k))
        k++;
    if (k == 0) return;
    cblas_dtpsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, k, s->triangle, s->rotated,
                1);
    for (int j = 0; j < k; j++) cblas_daxpy(p->n, s->rotated[j], vector(s, j), 1, x, 1);
}

ag_gmres_outcome ag_gmres(const ag_gmres_problem *problem, const double *b, double *x,
                          double *room) {
    int n = problem->n, vectors = problem->restart + 1;
    solver s = {problem,
                .cosine = room,
                .sine = room + vectors,
                .rotated = room + 2L * vectors,
                .triangle = room + 3L * vectors,
                .basis = room + 3L * vectors + packed(vectors - 1)};
    double *weight = vector(&s, vectors), *right = weight + n;
    /* The system is solved for a right side of norm 1, so that no product overflows or vanishes. */
    double scale = cblas_dnrm2(n, b, 1), residual = 1;
    for (int i = 0; i < n; i++) x[i] = isfinite(scale) ? 0 : NAN;
    if (scale == 0 || !isfinite(scale)) return (ag_gmres_outcome){true, 0, 0};
    if (!weigh_rows(&s, weight)) return (ag_gmres_outcome){false, NAN, 0};
    for (int i = 0; i < n; i++) right[i] = b[i] / scale * weight[i];
    double weighted = cblas_dnrm2(n, right, 1);
    for (int i = 0; i < n; i++) s.basis[i] = right[i] /= weighted;
    for (double before = INFINITY; residual > problem->tolerance && residual < STALLED * before &&
                                   s.products < problem->max_products;) {
        cycle(&s, before = residual, x);
        if (!multiply(&s, x, s.basis)) return (ag_gmres_outcome){false, NAN, s.products};
        for (int i = 0; i < n; i++) s.basis[i] = right[i] - s.basis[i];
        residual = cblas_dnrm2(n, s.basis, 1);
    }
    for (int i = 0; i < n; i++) x[i] = x[i] * weighted * scale;
    return (ag_gmres_outcome){residual <= problem->tolerance, residual, s.products};
}
