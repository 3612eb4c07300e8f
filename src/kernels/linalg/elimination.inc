/* The tasks of factor.h by plain loops without branches, over a generic number: a C number, a
 * vector with a matrix in each lane, or a value of a program that is being built.
 *
 * The includer defines NUMBER, CONDITION and TYPED (which appends the type to a name), and these,
 * which may use the ag_system `s`. This file undefines only these.
 *
 *     CONSTANT(c)  SUBTRACT(a, b)  MULTIPLY(a, b)  DIVIDE(a, b)  MAGNITUDE(a)
 *     LESS(a, b)  EQUAL(a, b)  SELECT(condition, a, b)
 *     MAY_HOLD(condition)   false only if it holds in no lane
 *     POSITIVE_ROOT(a)      NaN unless a is positive
 */

#define A(i, j) ((const NUMBER *)s.a.data)[(i)*s.a.row_stride + (j)*s.a.column_stride]
#define X(i, j) ((NUMBER *)s.x.data)[(i)*s.x.row + (j)*s.x.stride]
#define LESS_PRODUCT(from, a, b) SUBTRACT(from, MULTIPLY(a, b))

/* Exchanges row j of x with row `pivot`, which is j or later. */
static void TYPED(exchange)(ag_system s, int64_t j, NUMBER pivot) {
    for (int64_t i = j + 1; i < s.n; i++) {
        CONDITION chosen = EQUAL(pivot, CONSTANT(i));
        for (int64_t k = 0, count = MAY_HOLD(chosen) ? s.count : 0; k < count; k++) {
            NUMBER own = X(j, k);
            X(j, k) = SELECT(chosen, X(i, k), own);
            X(i, k) = SELECT(chosen, own, X(i, k));
        }
    }
}

static void TYPED(plain_lu)(ag_system s) {
    s.x = (ag_plane){s.x.data, s.x.stride, s.x.row};
    for (int64_t j = 0; j < s.n; j++) {
        NUMBER pivot = CONSTANT(j), largest = MAGNITUDE(X(j, j));
        for (int64_t i = j + 1; i < s.n; i++) {
            NUMBER size = MAGNITUDE(X(i, j));
            CONDITION larger = LESS(largest, size);
            pivot = SELECT(larger, CONSTANT(i), pivot);
            largest = SELECT(larger, size, largest);
        }
        X(j, s.n) = pivot;
        TYPED(exchange)(s, j, pivot);
        NUMBER divisor = SELECT(EQUAL(largest, CONSTANT(0)), CONSTANT(1), X(j, j));
        for (int64_t i = j + 1; i < s.n; i++) X(i, j) = DIVIDE(X(i, j), divisor);
        for (int64_t k = j + 1; k < s.n; k++) {
            NUMBER weight = X(j, k);
            for (int64_t i = j + 1; i < s.n; i++) X(i, k) = LESS_PRODUCT(X(i, k), weight, X(i, j));
        }
    }
}

/* Where the matrix is not definite, NaN spreads at least to the last element. */
static void TYPED(plain_cholesky)(ag_system s) {
    for (int64_t j = 0; j < s.n; j++) {
        for (int64_t i = 0; i < j; i++) X(i, j) = CONSTANT(0);
        for (int64_t i = j; i < s.n; i++) {
            NUMBER rest = X(i, j);
            for (int64_t k = 0; k < j; k++) rest = LESS_PRODUCT(rest, X(i, k), X(j, k));
            X(i, j) = i == j ? POSITIVE_ROOT(rest) : DIVIDE(rest, X(j, j));
        }
    }
}

static void TYPED(plain_cholesky_tangent)(ag_system s) {
    for (int64_t j = 0; j < s.n; j++) {
        for (int64_t i = 0; i < j; i++) X(i, j) = CONSTANT(0);
        for (int64_t i = j; i < s.n; i++) {
            NUMBER rest = X(i, j);
            for (int64_t k = 0; k < j; k++)
                rest = LESS_PRODUCT(LESS_PRODUCT(rest, X(i, k), A(j, k)), A(i, k), X(j, k));
            rest = i == j ? MULTIPLY(CONSTANT(0.5), rest) : LESS_PRODUCT(rest, A(i, j), X(j, j));
            X(i, j) = DIVIDE(rest, A(j, j));
        }
    }
}

/* The steps of the tangent, transposed and in reverse. */
static void TYPED(plain_cholesky_cotangent)(ag_system s) {
    for (int64_t j = s.n - 1; j >= 0; j--) {
        for (int64_t i = 0; i < j; i++) X(i, j) = CONSTANT(0);
        for (int64_t i = s.n - 1; i >= j; i--) {
            NUMBER share = DIVIDE(X(i, j), A(j, j));
            if (i == j)
                share = MULTIPLY(CONSTANT(0.5), share);
            else
                X(j, j) = LESS_PRODUCT(X(j, j), A(i, j), share);
            X(i, j) = share;
            for (int64_t k = 0; k < j; k++) {
                X(i, k) = LESS_PRODUCT(X(i, k), share, A(j, k));
                X(j, k) = LESS_PRODUCT(X(j, k), share, A(i, k));
            }
        }
    }
}

static void TYPED(plain_substitute)(ag_triangular triangle, ag_system s) {
    for (int64_t done = 0; done < s.n; done++) {
        int64_t i = triangle.lower ? done : s.n - 1 - done, first = triangle.lower ? 0 : i + 1;
        for (int64_t k = 0; k < s.count; k++) {
            NUMBER rest = X(i, k);
            for (int64_t l = first; l < first + done; l++)
                rest = LESS_PRODUCT(rest, A(i, l), X(l, k));
            X(i, k) = triangle.unit ? rest : DIVIDE(rest, A(i, i));
        }
    }
}

typedef void TYPED(substitution)(ag_triangular triangle, ag_system s);

/* Solves with P' L, the first two of the factors. */
static void TYPED(undo_lower)(ag_system s, TYPED(substitution) * substitute) {
    for (int64_t j = 0; j < s.n; j++) TYPED(exchange)(s, j, A(s.n, j));
    s.a = ag_matrix_transposed(s.a);
    substitute((ag_triangular){.lower = true, .unit = true}, s);
}

static void TYPED(solve)(ag_factor_task task, ag_system s, TYPED(substitution) * substitute) {
    if (task == AG_SOLVE_LU) {
        TYPED(undo_lower)(s, substitute);
        s.a = ag_matrix_transposed(s.a);
    }
    substitute((ag_triangular){.lower = task == AG_SOLVE_LOWER || task == AG_SOLVE_LU_TRANSPOSED},
               s);
    if (task != AG_SOLVE_LU_TRANSPOSED) return;
    substitute((ag_triangular){.unit = true}, s);
    for (int64_t j = s.n - 1; j >= 0; j--) TYPED(exchange)(s, j, A(s.n, j));
}

/* The determinant of P. */
static NUMBER TYPED(parity)(ag_system s) {
    NUMBER sign = CONSTANT(1);
    for (int64_t j = 0; j < s.n; j++)
        sign = SELECT(EQUAL(A(s.n, j), CONSTANT(j)), sign, MULTIPLY(CONSTANT(-1), sign));
    return sign;
}

static void TYPED(set_to_multiple_of_identity)(ag_system s, NUMBER multiple) {
    for (int64_t i = 0; i < s.n; i++)
        for (int64_t j = 0; j < s.n; j++) X(i, j) = i == j ? multiple : CONSTANT(0);
}

/* The inverse times the determinant. Where substitution would divide an unknown by a pivot, this
 * multiplies all the others by it. */
static void TYPED(plain_adjugate)(ag_system s) {
    TYPED(set_to_multiple_of_identity)(s, CONSTANT(1));
    TYPED(undo_lower)(s, TYPED(plain_substitute));
    NUMBER scale = TYPED(parity)(s);
    for (int64_t i = s.n - 1; i >= 0; i--) {
        for (int64_t k = 0; k < s.n; k++) X(i, k) = MULTIPLY(X(i, k), scale);
        for (int64_t l = i + 1; l < s.n; l++)
            for (int64_t k = 0; k < s.n; k++) {
                X(i, k) = LESS_PRODUCT(X(i, k), A(l, i), X(l, k));
                X(l, k) = MULTIPLY(X(l, k), A(i, i));
            }
        scale = MULTIPLY(scale, A(i, i));
    }
}

/* Any task that does not give a number. */
static void TYPED(eliminate)(ag_factor_task task, ag_system s) {
    switch (task) {
    case AG_LU: TYPED(plain_lu)(s); break;
    case AG_CHOLESKY: TYPED(plain_cholesky)(s); break;
    case AG_ADJUGATE: TYPED(plain_adjugate)(s); break;
    case AG_CHOLESKY_TANGENT: TYPED(plain_cholesky_tangent)(s); break;
    case AG_CHOLESKY_COTANGENT: TYPED(plain_cholesky_cotangent)(s); break;
    default: TYPED(solve)(task, s, TYPED(plain_substitute));
    }
}

#undef A
#undef X
#undef LESS_PRODUCT
#undef CONSTANT
#undef SUBTRACT
#undef MULTIPLY
#undef DIVIDE
#undef MAGNITUDE
#undef LESS
#undef EQUAL
#undef SELECT
#undef MAY_HOLD
#undef POSITIVE_ROOT
