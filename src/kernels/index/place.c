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

#define PLACE_KERNEL(name, size, ...)                                                              \
    static void name(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {    \
        const ag_panels w = *work;                                                                 \
        const int64_t *index = (const int64_t *)panel[AG_INDICES];                                 \
        const char *source = panel[AG_VALUES];                                                     \
        char *out = panel[AG_RESULTS];                                                             \
        (void)scratch;                                                                             \
        for (int64_t j = 0; j < w.length; j++)                                                     \
            for (int64_t c = 0; c < width; c++) {                                                  \
                int64_t i = index[j * w.along[AG_INDICES] + c * w.sideways[AG_INDICES]];           \
                if (!ag_panel_index(&w, &i)) return;                                               \
                const char *from =                                                                 \
                    source + (j * w.along[AG_VALUES] + c * w.sideways[AG_VALUES]) * (size);        \
                char *to = out + (i * w.along[AG_RESULTS] + c * w.sideways[AG_RESULTS]) * (size);  \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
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
