/* Scaling and squaring with a Taylor series, for the type whose suffix AG_V appends. Undefines
 * AG_V. A matrix is an array of vectors, which holds one matrix in each lane or a single one in
 * row-major order. Then a scale is the same in all lanes. */

typedef struct {
    const ag_exponential_plan *plan;
    int64_t matrix, jet; /* their vectors */
    void *product_scratch;
} AG_V(jets);

/* Leibniz's rule: each part of a set of directions goes to a, and the rest to b. */
static void AG_V(multiply)(const AG_V(jets) * w, const VEC *a, const VEC *b, VEC *c, bool add) {
    const ag_exponential_plan *plan = w->plan;
    const int64_t n = plan->n;
    ag_gemm_kernel *gemm = plan->gemm ? plan->gemm : ag_products_of(plan->dtype)->in_lanes;
    ag_gemm p = {n, n, n, {NULL, n, 1}, {NULL, n, 1}, .c_stride = n};
    for (int set = 0; set < 1 << plan->directions; set++)
        for (int part = set;; part = (part - 1) & set) {
            p.a.data = (const char *)(a + part * w->matrix);
            p.b.data = (const char *)(b + (set ^ part) * w->matrix);
            p.c = (char *)(c + set * w->matrix), p.add = add || part != set;
            gemm(&p, w->product_scratch);
            if (!part) break;
        }
}

/* The largest sum of a row's magnitudes; NaN in the place of infinity. */
static VEC AG_V(norm)(const AG_V(jets) * w, const VEC *a) {
    const int64_t n = w->plan->n, length = ag_is_complex(w->plan->dtype) ? 2 * n : n;
    VEC largest = {0};
    for (int64_t i = 0; i < n; i++) {
        VEC sum = {0};
        if (w->plan->gemm) {
            const REAL *row = (const REAL *)a + i * length;
            for (int64_t j = 0; j < length; j += LANES)
                sum += AG_V(magnitude)(AG_V(load_part)(row + j, ag_min64(LANES, length - j)));
            REAL total = 0;
            for (int64_t lane = 0; lane < ag_min64(LANES, length); lane++) total += sum[lane];
            sum = AG_V(broadcast)(total);
        } else {
            for (int64_t j = 0; j < n; j++) sum += AG_V(magnitude)(a[i * n + j]);
        }
        largest = AG_V(larger)(sum, largest);
    }
    return largest + largest * 0;
}

/* The power of two, at most 1, that brings `size` down to `limit`. */
static VEC AG_V(shrinking)(VEC size, REAL limit) {
    VEC scale = AG_V(broadcast)(1);
    while (AG_V(any)(size * scale > limit))
        scale = AG_V(select)(size * scale > limit, scale / 2, scale);
    return scale;
}

static void AG_V(scale_jet)(const AG_V(jets) * w, VEC *x, VEC scale) {
    if (!AG_V(any)(scale != 1)) return;
    for (int64_t k = 0; k < w->jet; k++) x[k] *= scale;
}

/* Sets the powers 2 to 4 of the first jet, and scales all so that the series converges. The norms
 * of the powers tell that better than the matrix's own, which would cost squarings and with them
 * accuracy (Al-Mohy and Higham). Returns the scale. */
static VEC AG_V(scaled_powers)(const AG_V(jets) * w, VEC *a) {
    VEC *square = a + w->jet, *cube = square + w->jet, *fourth = cube + w->jet;
    VEC against_overflow = AG_V(shrinking)(AG_V(norm)(w, a), sizeof(REAL) == 4 ? 0x1p24 : 0x1p100);
    AG_V(scale_jet)(w, a, against_overflow);
    AG_V(multiply)(w, a, a, square, false);
    AG_V(multiply)(w, square, a, cube, false);
    AG_V(multiply)(w, square, square, fourth, false);
    VEC of_cube = AG_V(norm)(w, cube), of_fourth = AG_V(norm)(w, fourth);
    VEC bound = AG_V(broadcast)(LARGEST_NORM), scale = AG_V(broadcast)(1);
    for (;; bound += bound) {
        AG_V(mask)
        above = (of_cube > bound * bound * bound) | (of_fourth > bound * bound * bound * bound);
        if (!AG_V(any)(above)) break;
        scale = AG_V(select)(above, scale / 2, scale);
    }
    VEC power = scale;
    for (VEC *x = a; x <= fourth; x += w->jet, power *= scale) AG_V(scale_jet)(w, x, power);
    return scale * against_overflow;
}

/* The terms of the series from `degree` to `degree` + 3, or + 4 if `last`, over the power `degree`.
 */
static void AG_V(terms)(const AG_V(jets) * w, const VEC *a, int degree, bool last, VEC *x) {
    const int64_t n = w->plan->n, jet = w->jet, parts = 1 + ag_is_complex(w->plan->dtype);
    double factorial = 1;
    for (int k = 2; k <= degree; k++) factorial *= k;
    REAL c[5];
    for (int k = 0; k < 5; k++, factorial *= degree + k) c[k] = (REAL)(1 / factorial);
    for (int64_t k = 0; k < jet; k++) {
        VEC highest = last ? c[4] * a[3 * jet + k] : (VEC){0};
        x[k] = highest + c[3] * a[2 * jet + k] + c[2] * a[jet + k] + c[1] * a[k];
    }
    for (int64_t i = 0; i < n; i++)
        if (w->plan->gemm)
            ((REAL *)x)[i * (n + 1) * parts] += c[0];
        else
            x[i * (n + 1)] += c[0];
}

static const char *AG_V(exponentiate)(const ag_exponential_plan *plan, char *scratch) {
    int64_t matrix = plan->matrix_bytes / (int64_t)sizeof(VEC), jet = matrix << plan->directions;
    VEC *a = (VEC *)scratch, *x = a + 4 * jet, *next = x + jet, *spare;
    AG_V(jets) w = {plan, matrix, jet, a + AG_JETS_OF_EXPONENTIAL * jet};
    VEC scale = AG_V(scaled_powers)(&w, a);
    /* Horner's rule in the fourth power. Each derivative takes a term off the series. */
    int degree = (sizeof(REAL) == 4 ? 8 : 16) + (plan->directions + 2) / 4 * 4;
    AG_V(terms)(&w, a, degree, true, x);
    while ((degree -= 4) >= 0) {
        AG_V(terms)(&w, a, degree, false, next);
        AG_V(multiply)(&w, a + 3 * jet, x, next, true);
        spare = x, x = next, next = spare;
    }
    for (; AG_V(any)(scale < 1); scale += scale) {
        AG_V(multiply)(&w, x, x, next, false);
        for (int64_t k = 0; !plan->gemm && k < jet; k++)
            next[k] = AG_V(select)(scale < 1, next[k], x[k]);
        spare = x, x = next, next = spare;
    }
    return (const char *)(x + jet - matrix);
}

#undef AG_V
