/* The linear solve of a large implicit function. Start reading at ag_solve_linear_system.
 *
 * GMRES, band LU and a user's solver all serve one loop of iterative refinement, which corrects x
 * by their solution for its residual r = b - A x until two tests hold:
 *
 *     as a whole:   |r| <= tolerance |b|, in the Euclidean norm, or r is only rounding;
 *     row by row:   |r_i| <= tolerance (|A| |x| + |b|)_i.
 *
 * The first alone would not see that the small entries of x are wrong. The second, the backward
 * error of Oettli and Prager, does not depend on the units of any equation or unknown. */
#include "control/linear_system.h"

#include "control/band.h"
#include "control/gmres.h"
#include "control/vectors.h"
#include "core/error.h"

#include <float.h>

#define PROBES 3
#define MOST_PROBES 8
#define SMALL_ROW 1e-3 /* a row this far below the largest is scaled up in a norm */
#define NARROW_BAND 2  /* the width that costs less to try than GMRES does */

/* A step has stalled if it leaves more of the residual than this. */
#define STALLED_GMRES 0.9999
#define STALLED_BEFORE_LU 0.01
#define STALLED_REFINEMENT 0.9

/* The response to a point source may decay all the way to underflow. GMRES would need thousands of
 * products to follow it, so rows with b_i = 0 count as solved this far below the largest entry. */
#define NEGLIGIBLE 1e-30

typedef struct {
    ag_ctx *ctx;
    const ag_linear_system *system;
    int n;
    double *b, *x, *residual, *correction;
    double *row_size, *weight; /* roughly |A| 1, and the row's factor in a norm */
    double *terms;             /* roughly |A| |x| + |b| */
    double *probe, *product;
    uint64_t random;
    double whole_error, row_error; /* the relative residuals of the two tests */
    int products;

    /* The method: the band's factors, or else the user's solver, or else GMRES. */
    ag_band *band;
    double *gmres_workspace, gmres_stalled;
} solver;

/* Raises each `size` to that of its row's product with a probe, times `x` if that is given. */
static bool probe_rows(solver *s, const double *x, double *size) {
    for (int i = 0; i < s->n; i++) s->probe[i] = ag_probe_entry(&s->random) * (x ? x[i] : 1);
    if (!ag_map_vector(&s->system->matrix, s->probe, s->product)) return false;
    for (int i = 0; i < s->n; i++) ag_keep_largest(&size[i], s->product[i]);
    return ag_all_finite(s->n, s->product);
}

static bool weigh_rows(solver *s) {
    for (int i = 0; i < s->n; i++) s->row_size[i] = 0;
    for (int k = 0; k < PROBES; k++)
        if (!probe_rows(s, NULL, s->row_size)) return false;
    double largest = ag_largest_entry(s->n, s->row_size);
    for (int i = 0; i < s->n; i++) {
        double size = s->row_size[i];
        s->weight[i] = size < SMALL_ROW * largest && size > 1e-300 * largest ? largest / size : 1;
    }
    return true;
}

static double weighted_norm(solver *s, const double *v) {
    for (int i = 0; i < s->n; i++) s->product[i] = s->weight[i] * v[i];
    return ag_vector_norm(s->n, s->product);
}

/* Sets the residual and both errors. Returns false if they are not finite. */
static bool measure(solver *s) {
    const ag_linear_system *system = s->system;
    if (!ag_all_finite(s->n, s->x) || !ag_map_vector(&system->matrix, s->x, s->residual))
        return false;
    double epsilon = system->matrix.epsilon, largest = ag_largest_entry(s->n, s->x);
    double underflow = (epsilon > DBL_EPSILON ? FLT_MIN : DBL_MIN) / epsilon;
    for (int i = 0; i < s->n; i++) {
        double least = underflow + (s->b[i] == 0 ? NEGLIGIBLE * largest / system->tolerance : 0);
        s->residual[i] = s->b[i] - s->residual[i];
        s->terms[i] = fabs(s->b[i]) + least * s->row_size[i] + underflow;
    }
    s->whole_error = weighted_norm(s, s->residual) / weighted_norm(s, s->b);
    /* The same probes each time, so that a row that has passed does not fail by chance. They can
     * only underrate the terms, so a narrow miss gets more of them. */
    s->random = 1;
    for (int k = 0; k < MOST_PROBES; k++) {
        if (!probe_rows(s, s->x, s->terms)) return false;
        s->row_error = 0;
        for (int i = 0; i < s->n; i++) ag_keep_largest(&s->row_error, s->residual[i] / s->terms[i]);
        double miss = fmax(s->whole_error, s->row_error) / system->tolerance;
        if (miss <= 1 || (k + 1 >= PROBES && miss > 100)) break;
    }
    return isfinite(s->whole_error);
}

static bool is_only_rounding(solver *s) {
    return weighted_norm(s, s->residual) <=
           4 * s->system->matrix.epsilon * weighted_norm(s, s->terms);
}

/* A singular matrix, too, leaves only rounding, but that is then as large as b. */
static bool is_solved_as_a_whole(solver *s) {
    return s->whole_error <= s->system->tolerance ||
           (s->whole_error <= 1e-3 && is_only_rounding(s));
}

static bool uses_gmres(const solver *s) { return !s->band && !s->system->inverse; }

static bool solve_directly(solver *s, const double *b, double *x) {
    return s->band ? ag_band_solve(s->ctx, s->band, b, x) : ag_map_vector(s->system->inverse, b, x);
}

/* Solves for the residual, which is to shrink by `reduction`. Says if GMRES has fallen short. */
static bool find_correction(solver *s, double reduction, bool *stalled) {
    const ag_linear_system *system = s->system;
    if (!uses_gmres(s)) {
        s->products++;
        return solve_directly(s, s->residual, s->correction);
    }
    if (!s->gmres_workspace)
        s->gmres_workspace =
            ag_scratch(s->ctx, ag_gmres_doubles(s->n, system->restart) * sizeof(double));
    if (!s->gmres_workspace) return false;
    ag_gmres_problem problem = {.matrix = &system->matrix,
                                .weight = s->weight,
                                .restart = system->restart,
                                .max_products = system->max_products - s->products,
                                .tolerance = fmax(reduction, system->tolerance),
                                .stalled = s->gmres_stalled};
    ag_gmres_outcome outcome = ag_gmres(&problem, s->residual, s->correction, s->gmres_workspace);
    s->products += outcome.products;
    *stalled = isgreater(outcome.residual, sqrt(problem.tolerance));
    return isfinite(outcome.residual);
}

static bool is_within(const solver *s, const double *change, double part_of_x) {
    return ag_all_finite(s->n, change) &&
           ag_largest_entry(s->n, change) <= part_of_x * ag_largest_entry(s->n, s->x);
}

/* Rounding can keep the residual of an ill-conditioned system above the tolerance. The correction
 * of a direct method then tells how large the error of x is, unless the matrix is so nearly
 * singular that rounding its terms could change x by all its size. */
static bool is_as_good_as_it_gets(solver *s, bool stalled) {
    double epsilon = s->system->matrix.epsilon, half_the_digits = sqrt(epsilon);
    if (uses_gmres(s) || s->row_error > half_the_digits || !(stalled || is_only_rounding(s)) ||
        !is_within(s, s->correction, sqrt(half_the_digits)))
        return false;
    return solve_directly(s, s->terms, s->product) && is_within(s, s->product, 1 / epsilon);
}

/* Solves by the present method, from x = 0. */
static bool refine(solver *s) {
    double tolerance = s->system->tolerance, reduction = tolerance;
    double before[2] = {INFINITY,
                        INFINITY}; /* the last residual, of all rows and of unsolved ones */
    bool whole = false;
    for (int i = 0; i < s->n; i++) s->x[i] = 0, s->residual[i] = s->b[i];
    s->whole_error = s->row_error = 1;
    while (!uses_gmres(s) || s->products < s->system->max_products) {
        double left = weighted_norm(s, s->residual);
        bool stalled = !(left < STALLED_REFINEMENT * before[whole]), gmres_stalled = false;
        before[whole] = left;
        if (!find_correction(s, reduction, &gmres_stalled)) return false;
        if (is_as_good_as_it_gets(s, stalled)) return true;
        if (stalled) return false;
        ag_add_to_vector(s->n, 1, s->correction, s->x);
        if (!measure(s)) return false;
        whole = is_solved_as_a_whole(s);
        if (whole && s->row_error <= tolerance) return true;
        if (gmres_stalled) return false;
        reduction = 0.01 * tolerance / fmax(s->whole_error, s->row_error);
        /* What rounding leaves in the large rows would drown the small ones. */
        for (int i = 0; whole && i < s->n; i++)
            if (fabs(s->residual[i]) <= 0.5 * tolerance * s->terms[i]) s->residual[i] = 0;
    }
    return false;
}

static bool solve_by_band(solver *s, int width) {
    if (s->ctx->status || !ag_band_fits(s->n, width)) return false;
    s->band = ag_band_factor(s->ctx, &s->system->matrix, width);
    bool solved = s->band && refine(s);
    ag_release(s->ctx, s->band);
    s->band = NULL;
    return solved;
}

static bool solve_by_gmres(solver *s, double stalled) {
    s->gmres_stalled = stalled;
    return !s->ctx->status && s->products < s->system->max_products && refine(s);
}

/* The cheapest method first: a narrow band, GMRES while it gains fast, ever wider bands up to the
 * whole matrix, and GMRES for as long as it gains at all. */
static bool solve_by_any_method(solver *s) {
    if (solve_by_band(s, NARROW_BAND) || solve_by_gmres(s, STALLED_BEFORE_LU)) return true;
    for (int width = 2 * NARROW_BAND; 2 * width < s->n && ag_band_fits(s->n, width); width *= 2)
        if (solve_by_band(s, width)) return true;
    return solve_by_band(s, s->n - 1) || solve_by_gmres(s, STALLED_GMRES);
}

ag_linear_outcome ag_solve_linear_system(ag_ctx *ctx, const ag_linear_system *system,
                                         const double *b, double *x) {
    int n = system->matrix.n;
    bool finite = ag_all_finite(n, b);
    double scale = ag_largest_entry(n, b);
    for (int i = 0; i < n; i++) x[i] = finite ? 0 : NAN;
    if (!finite || scale == 0) return (ag_linear_outcome){.solved = true};

    solver s = {ctx, system, n, .x = x, .random = 1, .whole_error = NAN, .row_error = NAN};
    double **vectors[] = {&s.b,      &s.residual, &s.correction, &s.row_size,
                          &s.weight, &s.terms,    &s.probe,      &s.product};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++)
        *vectors[k] = ag_scratch(ctx, (size_t)n * sizeof(double));
    if (ctx->status) return (ag_linear_outcome){0};
    /* With a right side of size 1, no product overflows or vanishes. */
    for (int i = 0; i < n; i++) s.b[i] = b[i] / scale;
    bool solved = weigh_rows(&s) && (system->inverse         ? refine(&s)
                                     : system->may_factorise ? solve_by_any_method(&s)
                                                             : solve_by_gmres(&s, STALLED_GMRES));
    for (int i = 0; i < n; i++) x[i] *= scale;
    return (ag_linear_outcome){solved, fmax(s.whole_error, s.row_error), s.products};
}
