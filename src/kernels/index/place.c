/* The scatters that do not add: ag_place_array of lines.h. */
#include "kernels/index/panels.h"
#include "kernels/parallel.h"

#include <string.h>

#define PANEL_WIDTH 64

static inline void keep_greater_i64(char *to, const char *from) {
    *(int64_t *)to = ag_max64(*(int64_t *)to, *(const int64_t *)from);
}

/* A NaN that is there stays, since nothing is greater. */
#define KEEP_GREATER(name, type)                                                                   \
    static inline void name(char *to, const char *from) {                                          \
        type old = *(type *)to, next = *(const type *)from;                                        \
        *(type *)to = __builtin_expect(next != next, 0) ? next : next > old ? next : old;          \
    }
KEEP_GREATER(keep_greater_f32, float)
KEEP_GREATER(keep_greater_f64, double)

/* Places `count` elements, which lie `step` apart in each array. Each goes to the place of its
 * index, on a line of the result that begins where its own steps have led. */
static inline __attribute__((always_inline)) bool
place_run(void (*put)(char *, const char *), int64_t size, const ag_panels *work,
          char *const *panel, const int64_t *first, const int64_t *step, int64_t count) {
    const int64_t *index = (const int64_t *)panel[AG_INDICES] + first[AG_INDICES];
    const char *source = panel[AG_VALUES] + first[AG_VALUES] * size;
    char *line = panel[AG_RESULTS] + first[AG_RESULTS] * size;
    const int64_t index_step = step[AG_INDICES], source_step = step[AG_VALUES] * size,
                  line_step = step[AG_RESULTS] * size, stride = work->along[AG_RESULTS] * size;
    const uint64_t range = (uint64_t)work->range;
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; k++) {
        int64_t i = index[k * index_step];
        if (__builtin_expect((uint64_t)i >= range, 0) && !ag_panel_index(work, &i)) return false;
        put(line + k * line_step + i * stride, source + k * source_step);
    }
    return true;
}

/* The inner loop runs along the lines if they are contiguous, and else across them. */
static inline __attribute__((always_inline)) void place_panel(void (*put)(char *, const char *),
                                                              int64_t size, const ag_panels *work,
                                                              char *const *panel, int64_t width) {
    const int64_t along[] = {work->along[AG_VALUES], work->along[AG_INDICES], 0};
    const bool by_lines = work->along[AG_RESULTS] == 1 || width == 1;
    const int64_t *outer = by_lines ? work->sideways : along;
    for (int64_t k = 0; k < (by_lines ? width : work->length); k++) {
        const int64_t first[] = {k * outer[0], k * outer[1], k * outer[2]};
        if (by_lines ? !place_run(put, size, work, panel, first, along, work->length)
                     : !place_run(put, size, work, panel, first, work->sideways, width))
            return;
    }
}

#define PLACE_KERNEL(name, size, ...)                                                              \
    static inline void name##_one(char *to, const char *from) { __VA_ARGS__; }                     \
    static void name(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {    \
        (void)scratch;                                                                             \
        place_panel(name##_one, size, work, panel, width);                                         \
    }
PLACE_KERNEL(overwrite_1, 1, memcpy(to, from, 1))
PLACE_KERNEL(overwrite_4, 4, memcpy(to, from, 4))
PLACE_KERNEL(overwrite_8, 8, memcpy(to, from, 8))
PLACE_KERNEL(overwrite_16, 16, memcpy(to, from, 16))
PLACE_KERNEL(greatest_i64, 8, keep_greater_i64(to, from))
PLACE_KERNEL(greatest_f32, 4, keep_greater_f32(to, from))
PLACE_KERNEL(greatest_f64, 8, keep_greater_f64(to, from))

bool ag_place_array(const ag_array *source, const ag_array *index, int axis, bool greatest,
                    const ag_array *out, int64_t *bad) {
    static ag_panel_kernel *const kernels[2][AG_DTYPE_COUNT] = {
        {overwrite_1, overwrite_8, overwrite_4, overwrite_8, overwrite_8, overwrite_16},
        {[AG_I64] = greatest_i64, [AG_F32] = greatest_f32, [AG_F64] = greatest_f64}};
    int threads = ag_threads_for(2 * ag_elements(index->type));
    ag_panels work =
        ag_lay_out_panels(source, index, axis, out, ag_shared_width(out, threads, PANEL_WIDTH));
    work.range = out->shape[axis];
    work.visit = kernels[greatest][out->dtype];
    return ag_visit_panels(&work, threads, bad);
}
