/* Elimination with a matrix in each lane, and substitution with a right side in each, for the type
 * whose suffix AG_V appends. Undefines AG_V. */

#define NUMBER VEC
#define CONDITION AG_V(mask)
#define TYPED AG_V
#define CONSTANT(c) AG_V(broadcast)((REAL)(c))
#define SUBTRACT(a, b) ((a) - (b))
#define MULTIPLY(a, b) ((a) * (b))
#define DIVIDE(a, b) ((a) / (b))
#define MAGNITUDE AG_V(magnitude)
#define LESS(a, b) ((a) < (b))
#define EQUAL(a, b) ((a) == (b))
#define SELECT AG_V(select)
#define MAY_HOLD AG_V(any)
#define POSITIVE_ROOT(a) SELECT((a) > 0, AG_V(root)(a), CONSTANT(NAN))
#include "kernels/linalg/elimination.inc"
#undef NUMBER
#undef CONDITION
#undef TYPED

/* On so many vectors of columns, of which the last holds `last` elements. */
AG_INLINE void AG_V(substitute_panel)(const int vectors, int64_t last, ag_triangular triangle,
                                      const ag_system *s, REAL *x) {
    const int64_t n = s->n, down = s->x.row, along = s->a.column_stride;
    for (int64_t done = 0; done < n; done++) {
        int64_t i = triangle.lower ? done : n - 1 - done;
        const REAL *weights = (const REAL *)s->a.data + i * s->a.row_stride;
        VEC rest[4];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            rest[v] = AG_V(get)(x + i * down + v * LANES, v + 1 < vectors ? LANES : last);
        /* The row that was found last comes last, so that the others need not wait for it. */
        int64_t step = triangle.lower ? 1 : -1;
        for (int64_t l = i - done * step; l != i; l += step) {
            VEC weight = AG_V(broadcast)(-weights[l * along]);
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                VEC known = AG_V(get)(x + l * down + v * LANES, v + 1 < vectors ? LANES : last);
                rest[v] = AG_V(fused)(weight, known, rest[v]);
            }
        }
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            VEC found = triangle.unit ? rest[v] : rest[v] / weights[i * along];
            AG_V(put)(x + i * down + v * LANES, found, v + 1 < vectors ? LANES : last, false);
        }
    }
}

static void AG_V(substitute)(ag_triangular triangle, ag_system s) {
    REAL *x = (REAL *)s.x.data;
    int64_t left = s.count;
    for (; left >= 4 * LANES; left -= 4 * LANES, x += 4 * LANES)
        AG_V(substitute_panel)(4, LANES, triangle, &s, x);
    UNROLLED
    for (int vectors = 1; vectors <= 4; vectors++) {
        int64_t last = left - (vectors - 1) * LANES;
        if (last > 0 && last <= LANES) AG_V(substitute_panel)(vectors, last, triangle, &s, x);
    }
}

#undef AG_V
