/* Expansion by minors, over AG_S. No minor is remembered, so the work grows as n!. */

/* The determinant of the `size` rows from `rows` on, in the set `columns`. A row has n elements. */
static AG_S AG_NAME(minor)(const AG_S *rows, int n, int size, unsigned columns) {
    if (size == 0) return ag_as(AG_S, 1);
    AG_S sum = ag_as(AG_S, 0);
    bool odd = false;
    for (unsigned left = columns; left; left &= left - 1, odd = !odd) {
        int column = __builtin_ctz(left);
        unsigned others = columns ^ 1U << column;
        AG_S term = ag_mul(rows[column], size == 2 ? rows[n + __builtin_ctz(others)]
                                                   : AG_NAME(minor)(rows + n, n, size - 1, others));
        sum = odd ? ag_sub(sum, term) : ag_add(sum, term);
    }
    return sum;
}

/* One term of the expansion along the first row. */
static AG_S AG_NAME(term)(const AG_S *a, int n, int column) {
    AG_S term = ag_mul(a[column], AG_NAME(minor)(a + n, n, n - 1, ((1U << n) - 1) ^ 1U << column));
    return column % 2 ? ag_neg(term) : term;
}

#undef AG_S
