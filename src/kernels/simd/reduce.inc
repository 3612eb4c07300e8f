/* The reducers of one type, with accumulators of type AG_TOTAL. Undefines its parameters. */
#define REAL AG_V(real)
#define VEC AG_V(vec)
#define LANES ((int64_t)AG_V(lanes))
#define MERGE AG_PASTE(merge, AG_TOTAL)
#define NEUTRAL AG_PASTE(neutral, AG_TOTAL)

AG_INLINE VEC AG_V(merge_lanes)(ag_reduction how, VEC a, VEC b) {
#ifdef AG_INTEGERS
    return (VEC){MERGE(how, a[0], b[0])};
#else
    if (how == AG_SUM) return a + b;
    if (how == AG_PROD) return a * b;
    /* `larger` keeps a NaN in a, and a mask of all ones is a NaN. */
    VEC best = how == AG_MAX ? AG_V(larger)(b, a) : AG_V(smaller)(b, a);
    return (VEC)((AG_V(mask))best | (AG_V(mask))(b != b)); // NOLINT(misc-redundant-expression)
#endif
}

AG_INLINE REAL AG_V(across_lanes)(ag_reduction how, VEC v) {
#pragma GCC unroll 4
    for (int apart = 1; apart < LANES; apart *= 2) {
        VEC swapped = v;
#pragma GCC unroll 16
        for (int k = 0; k < LANES; k++) swapped[k] = v[k ^ apart];
        v = AG_V(merge_lanes)(how, v, swapped);
    }
    return v[0];
}

/* Merges `count` >= 1 vectors that lie `stride` elements apart, in four independent chains. */
AG_INLINE VEC AG_V(merge_many)(ag_reduction how, const REAL *x, int64_t count, int64_t stride) {
    VEC a = AG_V(load)(x);
    int64_t k = 1;
    if (count >= 4) {
        VEC b = AG_V(load)(x + stride), c = AG_V(load)(x + 2 * stride),
            d = AG_V(load)(x + 3 * stride);
        for (k = 4; k + 4 <= count; k += 4) {
            a = AG_V(merge_lanes)(how, a, AG_V(load)(x + k * stride));
            b = AG_V(merge_lanes)(how, b, AG_V(load)(x + (k + 1) * stride));
            c = AG_V(merge_lanes)(how, c, AG_V(load)(x + (k + 2) * stride));
            d = AG_V(merge_lanes)(how, d, AG_V(load)(x + (k + 3) * stride));
        }
        a = AG_V(merge_lanes)(how, AG_V(merge_lanes)(how, a, b), AG_V(merge_lanes)(how, c, d));
    }
    for (; k < count; k++) a = AG_V(merge_lanes)(how, a, AG_V(load)(x + k * stride));
    return a;
}

#ifndef AG_INTEGERS
/* The first n lanes of `v`, and `other` in the rest. */
AG_INLINE VEC AG_V(first_or)(int64_t n, VEC v, REAL other) {
    VEC lane = {0};
#pragma GCC unroll 16
    for (int k = 0; k < LANES; k++) lane[k] = (REAL)k;
    return AG_V(select)(lane < (REAL)n, v, AG_V(broadcast)(other));
}

/* The maximum or minimum of 1 <= n <= LANES elements. */
AG_INLINE REAL AG_V(few_extreme)(ag_reduction how, const REAL *x, int64_t n) {
    return AG_V(across_lanes)(how, AG_V(first_or)(n, AG_V(load_part)(x, n), *x));
}

#include "short_rows.inc"
#endif

AG_INLINE AG_TOTAL AG_V(merge_run)(ag_reduction how, AG_TOTAL total, const REAL *x, int64_t n) {
#ifndef AG_INTEGERS
    /* An extreme takes its last elements as a vector too: one by one, each would miss a branch. */
    if (is_extreme(how) && n % LANES) {
        total = MERGE(how, total, AG_V(few_extreme)(how, x + n - n % LANES, n % LANES));
        n -= n % LANES;
    }
#endif
    while (n >= LANES) {
        int64_t count = ag_min64(n / LANES, 4L * TERMS_PER_LANE);
        total = MERGE(how, total, AG_V(across_lanes)(how, AG_V(merge_many)(how, x, count, LANES)));
        x += count * LANES;
        n -= count * LANES;
    }
    for (int64_t k = 0; k < n; k++) total = MERGE(how, total, x[k]);
    return total;
}

/* Merges each of LANES elements into a total of its own. */
AG_INLINE void AG_V(merge_each)(ag_reduction how, const REAL *x, AG_TOTAL *total, int64_t stride) {
#ifndef AG_INTEGERS
    if (stride == 1) {
#pragma GCC unroll 2
        for (int k = 0; k < LANES; k += lanes_f64)
            store_f64(total + k,
                      merge_lanes_f64(how, load_f64(total + k), AG_V(load_widened)(x + k)));
        return;
    }
#endif
    for (int k = 0; k < LANES; k++) total[k * stride] = MERGE(how, total[k * stride], x[k]);
}

AG_INLINE void AG_V(merge_columns)(ag_reduction how, int64_t rows, int64_t length, const REAL *x,
                                   AG_TOTAL *total, int64_t stride) {
    for (int64_t first = 0; first < rows; first += 4L * TERMS_PER_LANE) {
        int64_t count = ag_min64(rows - first, 4L * TERMS_PER_LANE), c = 0;
        const REAL *block = x + first * length;
        for (; count == 1 && c + LANES <= length; c += LANES)
            AG_V(merge_each)(how, block + c, total + c * stride, stride);
        for (; c + LANES <= length; c += LANES) {
            REAL merged[LANES];
            VEC v = AG_V(merge_many)(how, block + c, count, length);
            memcpy(merged, &v, sizeof v);
            AG_V(merge_each)(how, merged, total + c * stride, stride);
        }
        if (count > 1 && c && c < length) {
            /* The last columns end a vector whose first lanes are done already. */
            VEC v = AG_V(merge_many)(how, block + length - LANES, count, length);
            for (; c < length; c++)
                total[c * stride] = MERGE(how, total[c * stride], v[c + LANES - length]);
        }
        for (int64_t r = 0; c < length && r < count; r++)
            for (int64_t k = c; k < length; k++)
                total[k * stride] = MERGE(how, total[k * stride], block[r * length + k]);
    }
}

/* Rows shorter than two vectors: a few of them make one row of whole vectors. */
AG_INLINE void AG_V(merge_short_columns)(ag_reduction how, int64_t rows, int64_t length,
                                         const REAL *x, AG_TOTAL *total, int64_t stride) {
    int64_t done = 0;
    if (length < 2 * LANES && length % LANES && rows >= 4 * LANES) {
        const int64_t joined = LANES >> __builtin_ctzll((uint64_t)length);
        AG_TOTAL wide[2 * LANES * LANES];
        for (int64_t k = 0; k < joined * length; k++) wide[k] = NEUTRAL(how);
        AG_V(merge_columns)(how, rows / joined, joined * length, x, wide, 1);
        for (int64_t k = 0; k < joined; k++)
            for (int64_t c = 0; c < length; c++)
                total[c * stride] = MERGE(how, total[c * stride], wide[k * length + c]);
        done = rows / joined * joined;
    }
    AG_V(merge_columns)(how, rows - done, length, x + done * length, total, stride);
}

/* With a constant length, the compiler works on several rows at once. */
AG_INLINE void AG_V(merge_short_rows)(ag_reduction how, int64_t rows, int length, const REAL *x,
                                      REAL *out) {
    for (int64_t r = 0; r < rows; r++) {
        REAL total = how == AG_SUM ? 0 + x[r * length] : x[r * length]; /* no sum is -0 */
        for (int k = 1; k < length; k++) total = (REAL)MERGE(how, total, x[r * length + k]);
        out[r] = total;
    }
}

#include "extremes.inc"

/* If rows are many and short, each lane searches one of its own, and two vectors hide the latency.
 */
AG_INLINE void AG_V(search_rows)(ag_reduction how, int64_t rows, int64_t length, const REAL *x,
                                 REAL *out) {
    typedef __typeof__((VEC){0} < (VEC){0}) flags;
    if (length >= 3 * LANES || rows < LANES / 2) {
        for (int64_t r = 0; r < rows; r++)
            out[r] = (REAL)AG_V(search_line)(how, x + r * length, length);
        return;
    }
    VEC tile[3 * LANES][2];
    ag_mover *transpose = ag_movers()->of[sizeof(REAL) == 4 ? AG_F32 : AG_F64];
    for (int64_t first = 0; first < rows; first += 2 * LANES) {
        ag_plane from = {(char *)(x + first * length), 1, length},
                 to = {(char *)tile, 2 * LANES, 1};
        if (rows - first < 2 * LANES) memset(tile, 0, sizeof *tile * (size_t)length);
        transpose(length, ag_min64(rows - first, 2 * LANES), &from, &to);
        VEC best[] = {tile[0][0], tile[0][1]};
        VEC place[] = {{0}, {0}}, here = {0};
        for (int64_t c = 1; c < length; c++) {
            here += 1;
#pragma GCC unroll 2
            for (int u = 0; u < 2; u++) {
                VEC v = tile[c][u], old = best[u];
                flags kept = (how == AG_MAX ? v <= old : v >= old) | (old != best[u]); /* NaN */
                best[u] = (VEC)(((flags)best[u] & kept) | ((flags)v & ~kept));
                place[u] = (VEC)(((flags)place[u] & kept) | ((flags)here & ~kept));
            }
        }
        if (rows - first >= 2 * LANES)
            memcpy(out + first, place, sizeof place);
        else
            memcpy(out + first, place, sizeof(REAL) * (size_t)(rows - first));
    }
}

static void AG_V(rows_argmax)(int64_t rows, int64_t length, const void *x, void *out) {
    AG_V(search_rows)(AG_MAX, rows, length, x, out);
}

static void AG_V(rows_argmin)(int64_t rows, int64_t length, const void *x, void *out) {
    AG_V(search_rows)(AG_MIN, rows, length, x, out);
}

#define HOW AG_SUM
#define NAME(name) AG_V(name##_sum)
#include "reducer.inc"
#define HOW AG_PROD
#define NAME(name) AG_V(name##_prod)
#include "reducer.inc"
#define HOW AG_MAX
#define NAME(name) AG_V(name##_max)
#include "reducer.inc"
#define HOW AG_MIN
#define NAME(name) AG_V(name##_min)
#include "reducer.inc"

#define REDUCER(how)                                                                               \
    { AG_V(start_##how), AG_V(rows_##how), AG_V(fold_rows_##how), AG_V(fold_columns_##how) }
static const ag_reducer AG_V(reducers)[] = {REDUCER(sum),
                                            REDUCER(prod),
                                            REDUCER(max),
                                            REDUCER(min),
                                            {.rows = AG_V(rows_argmax)},
                                            {.rows = AG_V(rows_argmin)}};

#undef REDUCER
#undef NEUTRAL
#undef MERGE
#undef LANES
#undef VEC
#undef REAL
#undef AG_INTEGERS
#undef AG_TOTAL
#undef AG_V
