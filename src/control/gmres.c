/* GMRES finds the combination of b, A b, A A b, ... that leaves the least residual. It keeps those
 * vectors orthonormal, and starts afresh from the residual when it has `restart` of them. */
#include "control/gmres.h"

#include "control/vectors.h"

typedef struct {
    const ag_gmres_problem *problem;
    double *basis;    /* `restart` + 1 orthonormal vectors */
    double *triangle; /* the Hessenberg matrix after its rotations, packed by columns */
    double *cosine, *sine, *rotated; /* the rotations, and the right side after them */
    int n, products;
} solver;

static size_t packed(int columns) { return (size_t)columns * ((size_t)columns + 1) / 2; }

size_t ag_gmres_doubles(int n, int restart) {
    return ((size_t)restart + 1) * ((size_t)n + 3) + packed(restart) + (size_t)n;
}

static double *vector(const solver *s, int k) { return s->basis + (size_t)k * (size_t)s->n; }

static bool multiply(solver *s, const double *v, double *product) {
    s->products++;
    if (!ag_map_vector(s->problem->matrix, v, product)) return false;
    for (int i = 0; i < s->n; i++) product[i] *= s->problem->weight[i];
    return true;
}

/* Not by the reciprocal, which overflows for the smallest norms. */
static void divide(int n, const double *x, double by, double *quotient) {
    for (int i = 0; i < n; i++) quotient[i] = x[i] / by;
}

/* Adds vector k + 1 and column k. False if the product fails or gives no new direction. */
static bool extend(solver *s, int k) {
    int n = s->n;
    double *next = vector(s, k + 1), *column = s->triangle + packed(k);
    if (!multiply(s, vector(s, k), next)) return false;
    for (int j = 0; j <= k; j++) {
        column[j] = ag_dot_vectors(n, vector(s, j), next);
        ag_add_to_vector(n, -column[j], vector(s, j), next);
    }
    double below = ag_vector_norm(n, next);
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
    divide(s->n, s->basis, residual, s->basis);
    s->rotated[0] = residual;
    int k = 0;
    /* The estimate aims lower, since rounding makes the true residual larger. */
    while (k < p->restart && s->products + 1 < p->max_products &&
           fabs(s->rotated[k]) > 0.5 * p->tolerance && extend(s, k))
        k++;
    /* Back substitution gives the weight of each vector. */
    for (int j = k - 1; j >= 0; j--) {
        const double *column = s->triangle + packed(j);
        s->rotated[j] /= column[j];
        for (int i = 0; i < j; i++) s->rotated[i] -= s->rotated[j] * column[i];
    }
    for (int j = 0; j < k; j++) ag_add_to_vector(s->n, s->rotated[j], vector(s, j), x);
}

ag_gmres_outcome ag_gmres(const ag_gmres_problem *problem, const double *b, double *x,
                          double *workspace) {
    int n = problem->matrix->n, vectors = problem->restart + 1;
    solver s = {problem,
                .n = n,
                .cosine = workspace,
                .sine = workspace + vectors,
                .rotated = workspace + 2L * vectors,
                .triangle = workspace + 3L * vectors,
                .basis = workspace + 3L * vectors + packed(vectors - 1)};
    double *right = vector(&s, vectors);
    for (int i = 0; i < n; i++) right[i] = b[i] * problem->weight[i], x[i] = 0;
    /* The system is solved for a right side of norm 1, so that no product overflows or vanishes. */
    double scale = ag_vector_norm(n, right), residual = 1, before = INFINITY;
    for (int i = 0; i < n; i++) s.basis[i] = right[i] /= scale;
    while (residual > problem->tolerance && residual < problem->stalled * before &&
           s.products < problem->max_products) {
        cycle(&s, before = residual, x);
        if (!multiply(&s, x, s.basis)) return (ag_gmres_outcome){NAN, s.products};
        for (int i = 0; i < n; i++) s.basis[i] = right[i] - s.basis[i];
        residual = ag_vector_norm(n, s.basis);
    }
    for (int i = 0; i < n; i++) x[i] *= scale;
    return (ag_gmres_outcome){residual, s.products};
}
