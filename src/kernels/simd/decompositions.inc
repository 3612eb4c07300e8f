/* Jacobi's rotations and Householder's reflections with a matrix in each lane, for the type whose
 * suffix AG_V appends. Undefines AG_V. A lane that has converged is rotated by exactly 0, so no
 * result depends on its neighbours. Matrices are row-major, with n columns. */

#define EPSILON (REAL)(sizeof(REAL) == 4 ? FLT_EPSILON : DBL_EPSILON)
#define SMALLEST (REAL)(sizeof(REAL) == 4 ? FLT_MIN : DBL_MIN)
#define ONE AG_V(broadcast)(1)

/* Divides elements that lie `stride` apart by a power of two near the largest, which it returns.
 * Their squares then stay in range. */
static VEC AG_V(normalise)(VEC *x, int64_t count, int64_t stride) {
    VEC largest = AG_V(broadcast)(SMALLEST);
    for (int64_t k = 0; k < count; k++)
        largest = AG_V(larger)(AG_V(magnitude)(x[k * stride]), largest);
    VEC scale = (VEC)((AG_V(mask))largest & (AG_V(mask))AG_V(broadcast)(INFINITY));
    VEC inverse = 1 / scale;
    for (int64_t k = 0; k < count; k++) x[k * stride] *= inverse;
    return scale;
}

AG_INLINE VEC AG_V(column_product)(const VEC *x, const VEC *y, int64_t count, int64_t n) {
    VEC sum = {0};
    for (int64_t k = 0; k < count; k++) sum = AG_V(fused)(x[k * n], y[k * n], sum);
    return sum;
}

static void AG_V(set_to_identity)(VEC *x, int64_t m, int64_t n) {
    for (int64_t k = 0; k < m * n; k++) x[k] = (VEC){0};
    for (int64_t j = 0; j < n; j++) x[j * n + j] = ONE;
}

static void AG_V(transpose)(VEC *x, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++) {
            VEC moved = x[i * n + j];
            x[i * n + j] = x[j * n + i], x[j * n + i] = moved;
        }
}

typedef struct {
    VEC tangent, cosine, sine;
} AG_V(rotation);

/* The smaller rotation that makes the symmetric [first, cross; cross, second] diagonal. */
AG_INLINE AG_V(rotation) AG_V(diagonalising)(VEC first, VEC second, VEC cross, AG_V(mask) wanted) {
    VEC half = (second - first) / 2, radius = AG_V(root)(AG_V(fused)(half, half, cross * cross));
    VEC tangent = cross / (half + AG_V(select)(half < 0, -radius, radius));
    tangent = AG_V(select)(wanted, tangent, (VEC){0});
    VEC cosine = 1 / AG_V(root)(AG_V(fused)(tangent, tangent, ONE));
    return (AG_V(rotation)){tangent, cosine, tangent * cosine};
}

AG_INLINE void AG_V(rotate_columns)(AG_V(rotation) r, VEC *x, VEC *y, int64_t count, int64_t n) {
    for (int64_t k = 0; k < count * n; k += n) {
        VEC old = x[k];
        x[k] = AG_V(fused)(r.cosine, old, -r.sine * y[k]);
        y[k] = AG_V(fused)(r.cosine, y[k], r.sine * old);
    }
}

/* Clears element (p, q) of the symmetric `a` or, if `one_sided`, of a' a. False if it was
 * negligible in every lane. */
AG_INLINE bool AG_V(rotate)(const bool one_sided, int64_t m, int64_t n, int64_t p, int64_t q,
                            VEC *a, VEC *v) {
    VEC first = one_sided ? AG_V(column_product)(a + p, a + p, m, n) : a[p * n + p];
    VEC second = one_sided ? AG_V(column_product)(a + q, a + q, m, n) : a[q * n + q];
    VEC cross = one_sided ? AG_V(column_product)(a + p, a + q, m, n) : a[p * n + q];
    REAL noise = EPSILON * EPSILON * (one_sided ? (REAL)m : 1);
    AG_V(mask)
    wanted = cross * cross > noise * AG_V(magnitude)(first * second) + SMALLEST / EPSILON;
    if (!AG_V(any)(wanted)) return false;
    AG_V(rotation) r = AG_V(diagonalising)(first, second, cross, wanted);
    AG_V(rotate_columns)(r, a + p, a + q, m, n);
    AG_V(rotate_columns)(r, v + p, v + q, n, n);
    if (one_sided) return true;
    a[p * n + p] = first - r.tangent * cross, a[q * n + q] = second + r.tangent * cross;
    a[p * n + q] = a[q * n + p] = AG_V(select)(wanted, (VEC){0}, cross);
    for (int64_t k = 0; k < n; k++) a[p * n + k] = a[k * n + p], a[q * n + k] = a[k * n + q];
    return true;
}

/* Pairs with one sum share no index, so the processor overlaps their rotations. */
AG_INLINE void AG_V(jacobi)(const bool one_sided, int64_t m, int64_t n, VEC *a, VEC *v) {
    AG_V(set_to_identity)(v, n, n);
    bool moved = true;
    for (int sweep = 0; moved && sweep < MOST_SWEEPS; sweep++) {
        moved = false;
        for (int64_t sum = 1; sum <= 2 * n - 3; sum++)
            for (int64_t p = ag_max64(0, sum - n + 1); 2 * p < sum; p++)
                moved |= AG_V(rotate)(one_sided, m, n, p, sum - p, a, v);
    }
}

AG_INLINE void AG_V(exchange)(AG_V(mask) wanted, VEC *x, VEC *y, int64_t count, int64_t n) {
    for (int64_t k = 0; k < count * n; k += n) {
        VEC old = x[k];
        x[k] = AG_V(select)(wanted, y[k], old), y[k] = AG_V(select)(wanted, old, y[k]);
    }
}

/* Makes the keys ascend, and moves the columns of `v` and of the m rows of `a` with them. */
static void AG_V(sort_columns)(VEC *key, int64_t m, int64_t n, VEC *a, VEC *v) {
    for (int64_t p = 0; p < n; p++)
        for (int64_t q = p + 1; q < n; q++) {
            AG_V(mask) wanted = key[q] < key[p];
            AG_V(exchange)(wanted, key + p, key + q, 1, n);
            AG_V(exchange)(wanted, a + p, a + q, m, n);
            AG_V(exchange)(wanted, v + p, v + q, n, n);
        }
}

/* Applies 1 - weight normal normal' to the columns from `x` up to `end`. */
AG_INLINE void AG_V(reflect)(const VEC *normal, VEC weight, int64_t rows, int64_t n, VEC *x,
                             const VEC *end) {
    for (; x < end; x++) {
        VEC share = -weight * AG_V(column_product)(normal, x, rows, n);
        for (int64_t k = 0; k < rows * n; k += n) x[k] = AG_V(fused)(share, normal[k], x[k]);
    }
}

/* `r` may be NULL. The columns of `a` become the normals of the reflections. */
static void AG_V(qr)(int64_t m, int64_t n, VEC *a, VEC *q, VEC *r) {
    VEC weight[AG_LONGEST_SIDE_IN_LANES];
    AG_V(set_to_identity)(q, m, n);
    for (int64_t j = 0; j < n; j++) {
        VEC *normal = a + j * n + j, scale = AG_V(normalise)(normal, m - j, n);
        VEC length = AG_V(root)(AG_V(column_product)(normal, normal, m - j, n));
        VEC sign = q[j * n + j] = AG_V(select)(*normal > 0, -ONE, ONE);
        *normal -= sign * length;
        weight[j] = AG_V(select)(length > 0, 1 / (length * AG_V(magnitude)(*normal)), (VEC){0});
        AG_V(reflect)(normal, weight[j], m - j, n, normal + 1, a + (j + 1) * n);
        for (int64_t k = 0; r && k < n; k++)
            r[j * n + k] = k < j ? (VEC){0} : k == j ? length * scale : sign * a[j * n + k];
    }
    for (int64_t j = n - 1; j >= 0; j--)
        AG_V(reflect)(a + j * n + j, weight[j], m - j, n, q + j * n + j, q + (j + 1) * n);
}

static void AG_V(eigh)(int64_t n, VEC *a, VEC *w, VEC *v) {
    VEC scale = AG_V(normalise)(a, n * n, 1);
    AG_V(jacobi)(false, n, n, a, v);
    for (int64_t j = 0; j < n; j++) w[j] = a[j * n + j] * scale;
    AG_V(sort_columns)(w, 0, n, a, v);
}

/* a v has orthogonal columns. Its QR gives u, also where some of them are 0. */
static void AG_V(svd)(int64_t m, int64_t n, VEC *a, VEC *u, VEC *s, VEC *vh) {
    VEC scale = AG_V(normalise)(a, m * n, 1);
    AG_V(jacobi)(true, m, n, a, vh);
    for (int64_t j = 0; j < n; j++) s[j] = -AG_V(root)(AG_V(column_product)(a + j, a + j, m, n));
    AG_V(sort_columns)(s, m, n, a, vh);
    for (int64_t j = 0; j < n; j++) s[j] *= -scale;
    AG_V(qr)(m, n, a, u, NULL);
    AG_V(transpose)(vh, n);
}

static void AG_V(decompose)(ag_decomposition kind, int64_t m, int64_t n, char *matrix,
                            char *const *result) {
    VEC *a = (VEC *)matrix, *y[] = {(VEC *)result[0], (VEC *)result[1], (VEC *)result[2]};
    for (int64_t i = 0; kind == AG_EIGH && i < n; i++)
        for (int64_t j = 0; j < i; j++) a[j * n + i] = a[i * n + j];
    AG_V(mask) spoilt = {0};
    for (int64_t k = 0; k < m * n; k++) spoilt |= a[k] * 0 != 0;
    if (kind == AG_EIGH) AG_V(eigh)(n, a, y[0], y[1]);
    if (kind == AG_SVD) AG_V(svd)(m, n, a, y[0], y[1], y[2]);
    if (kind == AG_QR) AG_V(qr)(m, n, a, y[0], y[1]);
    for (int k = 0; AG_V(any)(spoilt) && k < ag_results_of(kind); k++)
        for (int64_t i = 0; i < m * n; i++)
            y[k][i] = AG_V(select)(spoilt, AG_V(broadcast)(NAN), y[k][i]);
}

#undef EPSILON
#undef SMALLEST
#undef ONE
#undef AG_V
