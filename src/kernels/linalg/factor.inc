/* One matrix at a time. The includer defines REAL, DTYPE, TYPED (which appends the type to a name)
 * and LETTERED (which puts LAPACK's letter for it between two names); this file undefines them. */

static void TYPED(small_lu)(int64_t n, REAL *columns, REAL *pivots) {
    for (int64_t j = 0; j < n; j++) {
        REAL *column = columns + j * n;
        int64_t best = j;
        for (int64_t i = j + 1; i < n; i++)
            if (fabs(column[i]) > fabs(column[best])) best = i;
        pivots[j] = (REAL)best;
        for (REAL *other = columns; best != j && other < columns + n * n; other += n) {
            REAL moved = other[j];
            other[j] = other[best], other[best] = moved;
        }
        REAL pivot = column[j];
        for (int64_t i = j + 1; pivot != 0 && i < n; i++) column[i] /= pivot;
        for (REAL *other = column + n; other < columns + n * n; other += n) {
            REAL weight = other[j];
            for (int64_t i = j + 1; i < n; i++) other[i] -= weight * column[i];
        }
    }
}

/* OpenBLAS multiplies by a pivot's reciprocal, which overflows if the pivot is subnormal. Newer
 * versions skip such a column instead, and leave the pivot where it was. */
static bool TYPED(met_subnormal_pivot)(int64_t n, const REAL *columns) {
    for (int64_t j = 0; j < n; j++) {
        const REAL *column = columns + j * n;
        for (int64_t i = j; !isnormal(column[j]) && i < n; i++)
            if (fpclassify(column[i]) == FP_SUBNORMAL) return true;
    }
    return false;
}

static bool TYPED(lapack_lu)(int64_t n, REAL *columns, lapack_int *exchanged) {
    int threads = ag_begin_serial();
    lapack_int side = (lapack_int)n;
    LETTERED(LAPACKE_, getrf_work)(LAPACK_COL_MAJOR, side, side, columns, side, exchanged);
    ag_end_serial(threads);
    for (int64_t j = 0; j < n; j++) columns[n * n + j] = (REAL)(exchanged[j] - 1);
    return !TYPED(met_subnormal_pivot)(n, columns);
}

static void TYPED(lu)(ag_matrix a, int64_t n, REAL *columns, lapack_int *exchanged) {
    ag_matrix_copy(DTYPE, ag_matrix_transposed(a), n, n, (char *)columns);
    if (n > SMALL_SIDE) {
        if (TYPED(lapack_lu)(n, columns, exchanged)) return;
        ag_matrix_copy(DTYPE, ag_matrix_transposed(a), n, n, (char *)columns);
    }
    TYPED(small_lu)(n, columns, columns + n * n);
}

static bool TYPED(small_cholesky)(int64_t n, REAL *l) {
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++) {
            REAL rest = l[i * n + j];
            for (int64_t k = 0; k < j; k++) rest -= l[i * n + k] * l[j * n + k];
            if (i == j && rest <= 0) return false;
            l[i * n + j] = i == j ? sqrt(rest) : rest / l[j * n + j];
        }
    return true;
}

static void TYPED(cholesky)(ag_matrix a, int64_t n, REAL *l) {
    ag_matrix_copy(DTYPE, a, n, n, (char *)l);
    bool definite;
    if (n <= SMALL_SIDE) {
        definite = TYPED(small_cholesky)(n, l);
    } else {
        int threads = ag_begin_serial();
        definite =
            !LETTERED(LAPACKE_, potrf_work)(LAPACK_COL_MAJOR, 'U', (lapack_int)n, l, (lapack_int)n);
        ag_end_serial(threads);
    }
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = definite ? i + 1 : 0; j < n; j++) l[i * n + j] = j > i ? 0 : NAN;
}

static REAL TYPED(logdet)(ag_matrix factors, int64_t n) {
    const REAL *diagonal = (const REAL *)factors.data;
    double sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += log(fabs((double)diagonal[i * (factors.row_stride + factors.column_stride)]));
    return (REAL)sum;
}

static void TYPED(small_substitute)(ag_matrix t, bool lower, bool unit, const right_sides *x) {
    int64_t n = x->n, count = x->count;
    for (int64_t done = 0; done < n; done++) {
        int64_t i = lower ? done : n - 1 - done, first = lower ? 0 : i + 1;
        const REAL *weights = (const REAL *)t.data + i * t.row_stride;
        REAL *restrict row = (REAL *)x->data + i * x->stride;
        for (int64_t l = first; l < first + done; l++) {
            const REAL *restrict known = (const REAL *)x->data + l * x->stride;
            REAL weight = weights[l * t.column_stride];
            for (int64_t j = 0; j < count; j++) row[j] -= weight * known[j];
        }
        for (int64_t j = 0; !unit && j < count; j++) row[j] /= weights[i * t.column_stride];
    }
}

static bool TYPED(has_subnormal_diagonal)(ag_matrix t, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (fpclassify(((const REAL *)t.data)[i * (t.row_stride + t.column_stride)]) ==
            FP_SUBNORMAL)
            return true;
    return false;
}

/* LAPACK's own drivers would stop at a zero on the diagonal. trsm multiplies by reciprocals. */
static void TYPED(substitute)(ag_matrix t, bool lower, bool unit, const right_sides *x) {
    if (x->n <= SMALL_SIDE || (!unit && TYPED(has_subnormal_diagonal)(t, x->n))) {
        TYPED(small_substitute)(t, lower, unit, x);
        return;
    }
    ag_blas_layout layout = ag_blas_layout_of(t, x->n, x->n);
    enum CBLAS_UPLO stored = lower != layout.transposed ? CblasLower : CblasUpper;
    enum CBLAS_TRANSPOSE transposed = layout.transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_DIAG diagonal = unit ? CblasUnit : CblasNonUnit;
    int threads = ag_begin_serial();
    const REAL *a = (const REAL *)t.data;
    REAL *b = (REAL *)x->data;
    int n = (int)x->n, count = (int)x->count, stride = (int)x->stride;
    /* clang-format off */
    if (stride == 1)
        LETTERED(cblas_, trsv)(CblasRowMajor, stored, transposed, diagonal, n, a, layout.leading,
                               b, 1);
    else
        LETTERED(cblas_, trsm)(CblasRowMajor, CblasLeft, stored, transposed, diagonal, n, count, 1,
                               a, layout.leading, b, stride);
    /* clang-format on */
    ag_end_serial(threads);
}

static void TYPED(exchange_rows)(ag_matrix pivots, bool backward, const right_sides *x) {
    for (int64_t done = 0; done < x->n; done++) {
        int64_t i = backward ? x->n - 1 - done : done;
        REAL pivot = ((const REAL *)pivots.data)[i * pivots.column_stride];
        if (!(pivot > (REAL)i && pivot < (REAL)x->n)) continue;
        REAL *row = (REAL *)x->data + i * x->stride,
             *other = (REAL *)x->data + (int64_t)pivot * x->stride;
        for (int64_t j = 0; j < x->count; j++) {
            REAL moved = row[j];
            row[j] = other[j], other[j] = moved;
        }
    }
}

static void TYPED(solve)(ag_factor_task task, ag_matrix a, const right_sides *x, char *scratch) {
    ag_matrix pivots = ag_matrix_from(a, task >= AG_SOLVE_LU ? x->n : 0, 0, sizeof(REAL));
    if (needs_copy(a, x->n)) a = ag_matrix_copy(DTYPE, a, x->n, x->n, scratch);
    if (task == AG_SOLVE_LU) {
        TYPED(exchange_rows)(pivots, false, x);
        TYPED(substitute)(ag_matrix_transposed(a), true, true, x);
        TYPED(substitute)(ag_matrix_transposed(a), false, false, x);
    } else if (task == AG_SOLVE_LU_TRANSPOSED) {
        TYPED(substitute)(a, true, false, x);
        TYPED(substitute)(a, false, true, x);
        TYPED(exchange_rows)(pivots, true, x);
    } else {
        TYPED(substitute)(a, task == AG_SOLVE_LOWER, false, x);
    }
}

static void TYPED(perform)(ag_factor_task task, ag_matrix a, const right_sides *x, char *scratch) {
    REAL *out = (REAL *)x->data;
    switch (task) {
    case AG_LU: TYPED(lu)(a, x->n, out, (lapack_int *)scratch); break;
    case AG_CHOLESKY: TYPED(cholesky)(a, x->n, out); break;
    case AG_LOGDET: *out = TYPED(logdet)(a, x->n); break;
    default: TYPED(solve)(task, a, x, scratch);
    }
}

#undef REAL
#undef DTYPE
#undef TYPED
#undef LETTERED
