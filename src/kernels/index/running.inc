/* The running kernels for one ELEMENT type, with products of type TOTAL. Undefines its parameters.
 */

/* Runs `count` lines, which lie `apart` in each array. Each kind uses only some of the state. */
static inline __attribute__((always_inline)) void
NAME(advance)(int what, const ag_panels *work, char *const *panel, int64_t first, int64_t count,
              const int64_t *apart, TOTAL *restrict total, ELEMENT *restrict best) {
    const bool backwards = what == RECURRENCE && work->reversed;
    const int64_t length = work->length, x_apart = apart[AG_VALUES], term_apart = apart[AG_INDICES],
                  out_apart = apart[AG_RESULTS], x_along = work->along[AG_VALUES],
                  term_along = work->along[AG_INDICES], out_along = work->along[AG_RESULTS];
    const ELEMENT *values = (const ELEMENT *)panel[AG_VALUES] + first * x_apart;
    const ELEMENT *terms = (const ELEMENT *)panel[AG_INDICES] + first * term_apart;
    ELEMENT *results = (ELEMENT *)panel[AG_RESULTS];
    for (int64_t c = 0; c < count; c++) {
        total[c] = what == AG_RUNNING_PRODUCT;
        if (what == AG_RUNNING_MAX) best[c] = values[c * x_apart];
    }
    for (int64_t step = 0; step < length; step++) {
        /* The first step multiplies its link by 0, so any link will do. */
        const int64_t j = backwards ? length - 1 - step : step,
                      at = j * out_along + first * out_apart;
        const ELEMENT *restrict x = values + (j + (backwards && step)) * x_along;
        const ELEMENT *restrict term = terms + j * term_along;
#pragma GCC unroll 4
        for (int64_t c = 0; c < count; c++) {
            const ELEMENT next = x[c * x_apart];
            ELEMENT y;
            if (what == AG_RUNNING_PRODUCT) {
                y = (ELEMENT)(total[c] *= (TOTAL)next);
            } else if (what == RECURRENCE) {
                TOTAL product = total[c] * (TOTAL)next, same = product;
                if (__builtin_expect(product != same, 0) && (total[c] == 0 || next == 0))
                    product = 0;
                y = (ELEMENT)(total[c] = (TOTAL)term[c * term_apart] + product);
            } else {
                const ELEMENT greater = next > best[c] ? next : best[c], same = next;
                /* As a branch, the test stays out of the chain from one step to the next. */
                y = best[c] =
                    __builtin_expect_with_probability(next == same, 1, 1) ? greater : next;
            }
            results[at + c * out_apart] = y;
        }
    }
}

static inline __attribute__((always_inline)) void
NAME(advance_panel)(int what, const ag_panels *work, char *const *panel, int64_t width) {
    const int64_t *apart = work->sideways;
    if (apart[AG_RESULTS] == 1 && width > FEW_LINES) {
        TOTAL total[MANY_LINES];
        ELEMENT best[MANY_LINES];
        if (apart[AG_VALUES] == 1 && apart[AG_INDICES] == 1)
            NAME(advance)(what, work, panel, 0, width, (int64_t[]){1, 1, 1}, total, best);
        else
            NAME(advance)(what, work, panel, 0, width, apart, total, best);
        return;
    }
    TOTAL total[FEW_LINES];
    ELEMENT best[FEW_LINES];
    int64_t c = 0;
    /* A maximum waits so little that long lines gain nothing, and their addresses may alias. */
    bool together = what != AG_RUNNING_MAX || work->length < LONG_LINE;
    for (; together && c + FEW_LINES <= width; c += FEW_LINES)
        NAME(advance)(what, work, panel, c, FEW_LINES, apart, total, best);
    for (; c < width; c++) NAME(advance)(what, work, panel, c, 1, apart, total, best);
}

#define KERNEL(name, what)                                                                         \
    static void NAME(name)(const ag_panels *work, char *const *panel, int64_t width,               \
                           void *scratch) {                                                        \
        (void)scratch;                                                                             \
        NAME(advance_panel)(what, work, panel, width);                                             \
    }
KERNEL(product, AG_RUNNING_PRODUCT)
KERNEL(maximum, AG_RUNNING_MAX)
KERNEL(recurrence, RECURRENCE)
static ag_panel_kernel *const NAME(kernels)[] = {NAME(product), NAME(maximum), NAME(recurrence)};

#undef KERNEL
#undef NAME
#undef TOTAL
#undef ELEMENT
