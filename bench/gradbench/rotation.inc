/* Rotations of three-vectors over AG_S. The includer undefines AG_S. */

INLINE AG_S AG_NAME(dot)(const AG_S *a, const AG_S *b) {
    return ag_add(ag_add(ag_mul(a[0], b[0]), ag_mul(a[1], b[1])), ag_mul(a[2], b[2]));
}

INLINE AG_S AG_NAME(cross)(const AG_S *a, const AG_S *b, int i) {
    int j = (i + 1) % 3, k = (i + 2) % 3;
    return ag_sub(ag_mul(a[j], b[k]), ag_mul(a[k], b[j]));
}

/* Rodrigues' formula: turns `x` about `axis` by that vector's length. */
INLINE void AG_NAME(rotate)(const AG_S *axis, const AG_S *x, AG_S *y) {
    AG_S squared = AG_NAME(dot)(axis, axis);
    AG_S cosine = ag_as(AG_S, 1), across = cosine, along = ag_as(AG_S, 0);
    if (ag_ne(squared, 0)) {
        AG_S angle = ag_sqrt(squared), inverse = ag_recip(angle);
        cosine = ag_cos(angle);
        across = ag_mul(ag_sin(angle), inverse);
        along = ag_mul(ag_mul(ag_sub(1, cosine), ag_square(inverse)), AG_NAME(dot)(axis, x));
    }
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++)
        y[i] = ag_add(ag_add(ag_mul(x[i], cosine), ag_mul(AG_NAME(cross)(axis, x, i), across)),
                      ag_mul(axis[i], along));
}
