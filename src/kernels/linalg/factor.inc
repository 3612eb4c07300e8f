/* The tasks of factor.h on one matrix, for a type of each_type.inc: by plain loops if it is small,
 * and else in blocks or by LAPACK. */

#if IS_COMPLEX
#define WIDE long double _Complex
#define SIZE(x) (fabs(creal(x)) + fabs(cimag(x)))
#else
#define WIDE long double
#define SIZE(x) fabs(x)
#endif

#define CONDITION bool
#define CONSTANT(c) (NUMBER)(c)
#define SUBTRACT(a, b) ((a) - (b))
#define MULTIPLY(a, b) ((a) * (b))
#define DIVIDE(a, b) ((a) / (b))
#define MAGNITUDE(a) SIZE(a)
#define LESS(a, b) ((REAL)(a) < (REAL)(b))
#define EQUAL(a, b) ((REAL)(a) == (REAL)(b))
#define SELECT(condition, a, b) ((condition) ? (a) : (b))
#define MAY_HOLD(condition) (condition)
#define POSITIVE_ROOT(a) ((REAL)(a) > 0 ? sqrt((REAL)(a)) : NAN)
#include "kernels/linalg/elimination.inc"

static NUMBER TYPED(on_diagonal)(ag_matrix a, int64_t i) {
    return ((const NUMBER *)a.data)[i * (a.row_stride + a.column_stride)];
}

/* OpenBLAS multiplies by a pivot's reciprocal, which overflows if the pivot is subnormal. Newer
 * versions skip such a column instead, and leave the pivot where it was. */
static bool TYPED(met_subnormal_pivot)(int64_t n, const NUMBER *columns) {
    for (int64_t j = 0; j < n; j++) {
        const NUMBER *column = columns + j * n;
        for (int64_t i = j; !isnormal(SIZE(column[j])) && i < n; i++)
            if (fpclassify(SIZE(column[i])) == FP_SUBNORMAL) return true;
    }
    return false;
}

static void TYPED(large_lu)(ag_system s) {
    NUMBER *columns = (NUMBER *)s.x.data;
    lapack_int n = (lapack_int)s.n, *exchanged = s.helper;
    int threads = ag_begin_serial();
    LETTERED(LAPACKE_, getrf_work)(LAPACK_COL_MAJOR, n, n, columns, n, exchanged);
    ag_end_serial(threads);
    for (int64_t j = 0; j < n; j++) columns[s.n * n + j] = (REAL)(exchanged[j] - 1);
    if (!TYPED(met_subnormal_pivot)(n, columns)) return;
    ag_matrix_copy(DTYPE, ag_matrix_transposed(s.a), n, n, s.x.data);
    TYPED(plain_lu)(s);
}

/* Its partial products stay in range, since each is kept as a fraction and an exponent. */
static NUMBER TYPED(of_determinant)(ag_factor_task task, ag_system s) {
    WIDE fraction = TYPED(parity)(s);
    int64_t exponent = 0;
    for (int64_t i = 0; i < s.n; i++) {
        fraction *= TYPED(on_diagonal)(s.a, i);
        long double size = SIZE(fraction);
        if ((size > 0x1p-500 && size < 0x1p500) || !isnormal(size)) continue;
        exponent += ilogb(size);
        fraction *= ldexp(1.0L, -ilogb(size));
    }
    if (task == AG_DETERMINANT_SIGN) return fraction == 0 ? 0 : fraction / fabs(fraction);
    if (task == AG_DETERMINANT)
        return exponent ? fraction * ldexp(1.0L, (int)ag_min64(ag_max64(exponent, -9999), 9999))
                        : fraction;
#if IS_COMPLEX
    return log((double _Complex)fraction) + (double)exponent * LOG_OF_TWO;
#else
    return log(fabs((double)fraction)) + (double)exponent * LOG_OF_TWO;
#endif
}

static bool TYPED(has_subnormal_diagonal)(ag_system s) {
    for (int64_t i = 0; i < s.n; i++)
        if (fpclassify(SIZE(TYPED(on_diagonal)(s.a, i))) == FP_SUBNORMAL) return true;
    return false;
}

/* LAPACK's own drivers would stop at a zero on the diagonal. trsm multiplies by reciprocals. */
static void TYPED(substitute)(ag_triangular triangle, ag_system s) {
    if (substitutes_in_blocks(DTYPE, s.x.row)) {
        ag_substitute_in_blocks(DTYPE, triangle, s);
        return;
    }
    if (s.n <= AG_SMALL_SIDE || (!triangle.unit && TYPED(has_subnormal_diagonal)(s))) {
        TYPED(plain_substitute)(triangle, s);
        return;
    }
    if (needs_copy(s.a, s.n)) s.a = ag_matrix_copy(DTYPE, s.a, s.n, s.n, s.helper);
    ag_blas_layout layout = ag_blas_layout_of(s.a, s.n, s.n);
    enum CBLAS_UPLO stored = triangle.lower != layout.transposed ? CblasLower : CblasUpper;
    enum CBLAS_TRANSPOSE transposed = layout.transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_DIAG diagonal = triangle.unit ? CblasUnit : CblasNonUnit;
    int threads = ag_begin_serial();
    const NUMBER *a = (const NUMBER *)s.a.data;
    NUMBER *b = (NUMBER *)s.x.data;
    int n = (int)s.n;
    /* A complex trsv would call the gemv that reads too far; see gemm.c. */
    /* clang-format off */
#if IS_COMPLEX
    LETTERED(cblas_, trsm)(CblasRowMajor, CblasLeft, stored, transposed, diagonal, n, (int)s.count,
                           &(NUMBER){1}, a, layout.leading, b, (int)s.x.row);
#else
    LETTERED(cblas_, trsv)(CblasRowMajor, stored, transposed, diagonal, n, a, layout.leading, b, 1);
#endif
    /* clang-format on */
    ag_end_serial(threads);
}

static void TYPED(large_adjugate)(ag_system s) {
    NUMBER determinant = TYPED(of_determinant)(AG_DETERMINANT, s);
    if (fpclassify(SIZE(determinant)) == FP_SUBNORMAL || determinant == 0) {
        TYPED(plain_adjugate)(s);
        return;
    }
    TYPED(set_to_multiple_of_identity)(s, determinant);
    TYPED(solve)(AG_SOLVE_LU, s, TYPED(substitute));
}

static void TYPED(perform)(ag_factor_task task, ag_system s) {
    if (ag_gives_number(task))
        *(NUMBER *)s.x.data = TYPED(of_determinant)(task, s);
    else if (task >= AG_SOLVE_UPPER)
        TYPED(solve)(task, s, TYPED(substitute));
    else if (s.n <= AG_SMALL_SIDE)
        TYPED(eliminate)(task, s);
    else if (task == AG_LU)
        TYPED(large_lu)(s);
    else if (task == AG_ADJUGATE)
        TYPED(large_adjugate)(s);
    else
        ag_cholesky_in_blocks(DTYPE, task, s);
}

static void TYPED(spoil_if_indefinite)(int64_t n, char *factor) {
    NUMBER *l = (NUMBER *)factor;
    if (!isnan((REAL)l[n * n - 1])) return;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) l[i * n + j] = NAN;
}

#undef CONDITION
#undef WIDE
#undef SIZE
#include "kernels/linalg/forget_type.inc"
