/* The exact remainder of a truncated division. Included by functions.inc. */

/* The rounded quotient can be one too large, and a fused multiply-add shows that exactly. Quotients
 * that are too long for that, and all without that instruction, take the C library's fmod. */
static AG_UNUSED __attribute__((const, noinline)) VEC AG_V(fmod)(VEC a, VEC b) {
    VEC top = AG_V(abs)(a), bottom = AG_V(abs)(b), quotient = AG_V(floor)(top / bottom);
    VEC rest = AG_V(fused)(-quotient, bottom, top);
    VEC y = AG_V(signed_as)(AG_V(select)(rest < 0, rest + bottom, rest), a);
    MASK exact = (quotient < NUMBER(AG_HAS_FMA ? ROUNDER / 3 : 1)) & (bottom < NUMBER(INFINITY));
    if (!AG_V(any)(~exact)) return y;
    for (int i = 0; i < LANES; i++)
        if (!exact[i]) y[i] = (REAL)fmod((double)a[i], (double)b[i]);
    return y;
}
