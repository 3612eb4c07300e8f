/* The part of shuffle.h that is the same for each type. AG_TYPED appends the suffix, and is
 * undefined here; the includer of shuffle.h may have an AG_V of its own. */

AG_INLINE AG_TYPED(vec) AG_TYPED(zip_low)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_ZIP_LOW)));
}
AG_INLINE AG_TYPED(vec) AG_TYPED(zip_high)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_ZIP_HIGH)));
}
AG_INLINE AG_TYPED(vec) AG_TYPED(weave_low)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_WEAVE_LOW)));
}
AG_INLINE AG_TYPED(vec) AG_TYPED(weave_high)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_WEAVE_HIGH)));
}
AG_INLINE AG_TYPED(vec) AG_TYPED(evens)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_EVENS)));
}
AG_INLINE AG_TYPED(vec) AG_TYPED(odds)(AG_TYPED(vec) a, AG_TYPED(vec) b) {
    return AG_SHUFFLE(a, b, AG_EACH_BLOCK(AG_TYPED(AG_ODDS)));
}

AG_INLINE AG_TYPED(block) AG_TYPED(sum_blocks)(AG_TYPED(vec) v) {
    return AG_SUM_BLOCKS(v, AG_TYPED(AG_BLOCK));
}

AG_INLINE AG_TYPED(vec) AG_TYPED(load_blocks)(const AG_TYPED(real) * from, int64_t stride) {
    return (AG_TYPED(vec))join_blocks((const char *)from, stride * (int64_t)sizeof *from);
}

AG_INLINE lane_count AG_TYPED(first_lanes)(int64_t n) {
    return first_words(n * (int64_t)(sizeof(AG_TYPED(real)) / 4));
}

AG_INLINE AG_TYPED(vec) AG_TYPED(load_first)(const AG_TYPED(real) * from, lane_count n) {
    return (AG_TYPED(vec))load_first_words((const float *)from, n);
}

AG_INLINE AG_TYPED(vec) AG_TYPED(get)(const AG_TYPED(real) * from, int64_t n) {
    return n == AG_TYPED(lanes) ? AG_TYPED(load)(from)
                                : AG_TYPED(load_first)(from, AG_TYPED(first_lanes)(n));
}

AG_INLINE void AG_TYPED(put)(AG_TYPED(real) * to, AG_TYPED(vec) v, int64_t n, bool add) {
    if (n == AG_TYPED(lanes))
        AG_TYPED(store)(to, add ? v + AG_TYPED(load)(to) : v);
    else
        AG_TYPED(store_part)(to, add ? v + AG_TYPED(load_part)(to, n) : v, n);
}

#undef AG_TYPED
