/* The primitives that real and complex vectors share, and the macros that rules.inc asks for. */
AG_FLAT VEC PLAIN(add)(VEC a, VEC b) { return a + b; }
AG_FLAT VEC PLAIN(sub)(VEC a, VEC b) { return a - b; }
AG_FLAT VEC PLAIN(neg)(VEC x) { return -x; }
AG_FLAT MASK PLAIN(both)(MASK a, MASK b) { return a & b; }
AG_FLAT MASK PLAIN(either)(MASK a, MASK b) { return a | b; }
AG_FLAT VEC PLAIN(where)(MASK mask, VEC a, VEC b) { return AG_V(select)(mask, a, b); }
/* A zero makes the other factor a zero of the same sign. So this is the IEEE product wherever that
 * is not NaN, which lets a plan use either. */
AG_FLAT VEC PLAIN(chain)(VEC a, VEC b) {
    MASK sign = (MASK)(-(VEC){0});
    return PLAIN(mul)((VEC)((MASK)a & (PLAIN(ne)(b, NUMBER(0)) | sign)),
                      (VEC)((MASK)b & (PLAIN(ne)(a, NUMBER(0)) | sign)));
}

#define AG_S VEC
#define AG_MASK MASK
#define AG_FN(name) PLAIN(name)
#define AG_DEFINE AG_FLAT
