/* Compiles the sweeps of kernels/sweep.h for one instruction set, with a seed in each lane. */
#include "kernels/sweep.h"

#include "vector.h"

enum { PART_BYTES = AG_VECTOR_BYTES < 32 ? 16 : 32, PARTS = 8 * AG_SWEEP_LANES / PART_BYTES };
typedef double part __attribute__((vector_size(PART_BYTES), may_alias));
typedef int64_t part_mask __attribute__((vector_size(PART_BYTES)));
typedef part parts[PARTS];

#define EACH_PART(p) _Pragma("GCC unroll 2") for (int p = 0; p < PARTS; p++)

AG_INLINE part times(part t, double slope, bool careful) {
    if (!careful) return t * slope;
    return slope == 0 ? (part){0} : (part)((part_mask)(t * slope) & (part_mask)(t != 0));
}

/* sum + t slope */
AG_INLINE part plus_times(part sum, part t, double slope, bool careful) {
#if AG_VECTOR_BYTES >= 32
    if (!careful) return _mm256_fmadd_pd(t, _mm256_set1_pd(slope), sum);
#endif
    return sum + times(t, slope, careful);
}

AG_INLINE void push(const ag_sweep_entry *entry, size_t first, size_t end, parts *t, bool careful) {
    for (size_t k = first; k < end; k++) {
        ag_sweep_entry e = entry[k];
        EACH_PART(p)
        t[k][p] = plus_times(times(t[e.a][p], e.da, careful), t[e.b][p], e.db, careful);
    }
}

/* A sweep waits mostly for loads of what it has just stored. So two adjoints stay in registers:
 * that of the next entry, which most entries use, and the one that was last added to. */
typedef struct {
    parts adjoint, next, last;
    size_t last_position;
} held;

AG_INLINE void send(held *h, parts *g, size_t to, double slope, bool careful) {
    if (to != h->last_position) {
        EACH_PART(p) h->last[p] = g[to][p];
        h->last_position = to;
    }
    EACH_PART(p) g[to][p] = h->last[p] = plus_times(h->last[p], h->adjoint[p], slope, careful);
}

AG_INLINE void pull(const ag_sweep_entry *entry, size_t first, size_t end, parts *g, bool careful) {
    held h = {.last_position = end};
    EACH_PART(p) h.next[p] = g[end - 1][p];
    for (size_t k = end; k-- > first;) {
        const ag_sweep_entry *e = entry + k;
        EACH_PART(p) h.adjoint[p] = h.next[p], h.next[p] = g[k - 1][p], g[k][p] = (part){0};
        if (e->b == k - 1) {
            send(&h, g, e->a, e->da, careful);
            EACH_PART(p) h.next[p] = plus_times(h.next[p], h.adjoint[p], e->db, careful);
        } else if (e->a == k - 1) {
            send(&h, g, e->b, e->db, careful);
            EACH_PART(p) h.next[p] = plus_times(h.next[p], h.adjoint[p], e->da, careful);
        } else {
            send(&h, g, e->a, e->da, careful);
            send(&h, g, e->b, e->db, careful);
        }
    }
    EACH_PART(p) g[first - 1][p] = h.next[p];
}

#define SWEEPER(name, sweep)                                                                       \
    static void name(const ag_sweep_entry *entry, size_t first, size_t end, double *lanes,         \
                     bool careful) {                                                               \
        if (careful)                                                                               \
            sweep(entry, first, end, (parts *)lanes, true);                                        \
        else                                                                                       \
            sweep(entry, first, end, (parts *)lanes, false);                                       \
    }
SWEEPER(forward, push)
SWEEPER(backward, pull)

const ag_sweeper_table AG_ISA_NAME(ag_sweepers) = {forward, backward};
