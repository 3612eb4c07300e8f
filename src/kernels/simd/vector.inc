/* What every instruction set shares, for the type whose suffix AG_V appends. Undefines AG_V. */

/* Subtracting 0 changes nothing, not even the sign of a zero. */
AG_INLINE AG_V(vec) AG_V(broadcast)(AG_V(real) x) { return x - (AG_V(vec)){0}; }

AG_INLINE AG_V(vec) AG_V(load)(const AG_V(real) * from) {
    AG_V(vec) v;
    memcpy(&v, from, sizeof v);
    return v;
}

AG_INLINE void AG_V(store)(AG_V(real) * to, AG_V(vec) v) { memcpy(to, &v, sizeof v); }

AG_INLINE AG_V(vec) AG_V(load_part)(const AG_V(real) * from, int64_t n) {
    return (AG_V(vec))load_words((const char *)from, n * (int64_t)(sizeof *from / 4));
}

AG_INLINE void AG_V(store_part)(AG_V(real) * to, AG_V(vec) v, int64_t n) {
    store_words((char *)to, (mask_f32)v, n * (int64_t)(sizeof *to / 4));
}

AG_INLINE AG_V(vec) AG_V(select)(AG_V(mask) mask, AG_V(vec) a, AG_V(vec) b) {
    return (AG_V(vec))((mask & (AG_V(mask))a) | (~mask & (AG_V(mask))b));
}

AG_INLINE AG_V(vec) AG_V(magnitude)(AG_V(vec) x) {
    return (AG_V(vec))((AG_V(mask))x & ~(AG_V(mask))AG_V(broadcast)(-0.0F));
}

AG_INLINE bool AG_V(any)(AG_V(mask) mask) { return any_word((mask_f32)mask); }

#undef AG_V
