/* Stable sorting. Each element becomes an unsigned key with the same order, so that all types and
 * both directions share one radix sort. */
#include "kernels/order/order.h"

#include <string.h>

/* Up to here, comparing all pairs is faster than the counts of a radix sort. */
#define FEW_ITEMS 40
/* Lines that are neighbours in memory are sorted one after the other, while they are in the cache.
 */
#define PANEL_WIDTH 256

typedef struct {
    uint64_t key;
    int64_t position;
} item;

/* Adding 0 makes -0 equal to 0. */
static inline uint64_t key_f32(float x) {
    uint32_t bits;
    x += 0.0F;
    memcpy(&bits, &x, sizeof x);
    return x != x ? UINT32_MAX : bits ^ (-(bits >> 31) | 1U << 31);
}

static inline uint64_t key_f64(double x) {
    uint64_t bits;
    x += 0.0;
    memcpy(&bits, &x, sizeof x);
    return x != x ? UINT64_MAX : bits ^ (-(bits >> 63) | 1ULL << 63);
}

static inline uint64_t key_i64(int64_t x) { return (uint64_t)x ^ 1ULL << 63; }

/* Each item goes after the lesser ones, and after the equal ones that were before it. */
static void sort_by_rank(const item *from, int64_t count, item *to) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = from[i].key, rank = 0;
        for (int64_t j = 0; j < i; j++) rank += from[j].key <= key;
        for (int64_t j = i + 1; j < count; j++) rank += from[j].key < key;
        to[rank] = from[i];
    }
}

/* One pass of the radix sort, by the byte at `shift`. */
static void sort_by_byte(const item *restrict from, int64_t count, int shift, item *restrict to) {
    int64_t start[256] = {0}, total = 0;
    for (int64_t i = 0; i < count; i++) start[from[i].key >> shift & 255]++;
    for (int digit = 0; digit < 256; digit++) {
        int64_t members = start[digit];
        start[digit] = total;
        total += members;
    }
    for (int64_t i = 0; i < count; i++) to[start[from[i].key >> shift & 255]++] = from[i];
}

/* Sorts buffer[0], with buffer[1] as room. The two may change places. */
static void sort_items(item **buffer, int64_t count) {
    uint64_t varying = count <= FEW_ITEMS;
    for (int64_t i = 1; count > FEW_ITEMS && i < count; i++)
        varying |= buffer[0][i].key ^ buffer[0][0].key;
    for (int shift = 0; varying; shift += 8, varying >>= 8) {
        if (!(varying & 255)) continue;
        item *from = buffer[0], *to = buffer[1];
        if (count <= FEW_ITEMS)
            sort_by_rank(from, count, to);
        else
            sort_by_byte(from, count, shift, to);
        buffer[0] = to, buffer[1] = from;
    }
}

static int64_t capacity_for(int64_t length, int64_t wanted) {
    return wanted > length / 4 ? length : ag_min64(length, 2 * wanted + 8);
}

int64_t ag_sort_scratch(int64_t length, int64_t wanted) {
    return ag_round_up(2 * capacity_for(length, wanted) * (int64_t)sizeof(item), AG_ALIGNMENT);
}

/* As ag_shortlist_kernel, or -1 where none applies. */
static int64_t shortlist(const ag_panels *work, const void *line, int64_t wanted, int64_t most,
                         int64_t *position) {
    ag_shortlist_kernel *kernel = ag_shortlists()->of[work->array[AG_VALUES]->dtype];
    bool suits = kernel && work->reversed && work->along[AG_VALUES] == 1 &&
                 wanted <= AG_MOST_WANTED && most < work->length;
    return suits ? kernel(line, work->length, wanted, most, position) : -1;
}

/* Without a shortlist, the line passes through the buffer. Whenever that is full, only the wanted
 * items stay, and the last of them is from then on the limit that a newcomer must beat. So a few
 * greatest cost about one comparison for each element. */
#define SORT_KERNEL(name, type, key_of)                                                            \
    static void name(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {    \
        const int64_t wanted = work->array[AG_RESULTS]->shape[work->axis], length = work->length;  \
        const int64_t capacity = capacity_for(length, wanted), stride = work->along[AG_VALUES];    \
        const uint64_t flip = work->reversed ? UINT64_MAX : 0;                                     \
        item *buffer[] = {scratch, (item *)scratch + capacity};                                    \
        int64_t position[AG_LONGEST_SHORTLIST + 1];                                                \
        for (int64_t c = 0; c < width; c++) {                                                      \
            const type *x = (const type *)panel[AG_VALUES] + c * work->sideways[AG_VALUES];        \
            int64_t listed = shortlist(work, x, wanted, capacity, position);                       \
            int64_t count = listed < 0 ? capacity : listed, j = listed < 0 ? capacity : length;    \
            for (int64_t i = 0; i < count; i++) {                                                  \
                int64_t at = listed < 0 ? i : position[i];                                         \
                buffer[0][i] = (item){key_of(x[at * stride]) ^ flip, at};                          \
            }                                                                                      \
            for (sort_items(buffer, count); j < length; sort_items(buffer, count)) {               \
                const uint64_t limit = buffer[0][wanted - 1].key;                                  \
                const type bar = x[buffer[0][wanted - 1].position * stride];                       \
                for (count = wanted; j < length && count < capacity; j++) {                        \
                    if (flip ? x[j * stride] <= bar : x[j * stride] >= bar) continue;              \
                    buffer[0][count] = (item){key_of(x[j * stride]) ^ flip, j};                    \
                    count += buffer[0][count].key < limit;                                         \
                }                                                                                  \
            }                                                                                      \
            write_positions(work, panel, c, buffer[0]);                                            \
        }                                                                                          \
    }

static void write_positions(const ag_panels *work, char *const *panel, int64_t line,
                            const item *sorted) {
    int64_t *out = (int64_t *)panel[AG_RESULTS] + line * work->sideways[AG_RESULTS];
    int64_t wanted = work->array[AG_RESULTS]->shape[work->axis], stride = work->along[AG_RESULTS];
    for (int64_t j = 0; j < wanted; j++) out[j * stride] = sorted[j].position;
}

SORT_KERNEL(sort_i64, int64_t, key_i64)
SORT_KERNEL(sort_f32, float, key_f32)
SORT_KERNEL(sort_f64, double, key_f64)

void ag_argsort_array(const ag_array *x, int axis, bool descending, const ag_array *out,
                      void *scratch, int threads) {
    int across = ag_closest_axis(x, axis);
    int64_t share = across < 0 ? 1 : ag_ceil_div(x->shape[across], threads);
    ag_panels work = ag_panels_across(x, x, axis, out, across, ag_even_part(share, PANEL_WIDTH, 1));
    work.visit = x->dtype == AG_I64 ? sort_i64 : x->dtype == AG_F32 ? sort_f32 : sort_f64;
    work.reversed = descending;
    work.scratch = scratch;
    work.scratch_bytes = ag_sort_scratch(work.length, out->shape[axis]);
    ag_visit_panels(&work, threads, NULL);
}
