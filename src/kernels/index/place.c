/* The scatters that do not add: ag_place_array of lines.h. */
#include "kernels/index/elements.h"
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
    AG_INLINED void name##_one(const ag_panel *p, int64_t at, int64_t line, int64_t index) {       \
        const char *from = p->data[AG_VALUES] + ag_offset_in(p, AG_VALUES, at, line) * (size);     \
        char *to = p->data[AG_RESULTS] + ag_offset_in(p, AG_RESULTS, index, line) * (size);        \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static void name(const ag_panels *work, char *const *panel, int64_t width, void *scratch) {    \
        ag_visit_elements(name##_one, work, ag_panel_of(work, panel, width, scratch), AG_VALUES);  \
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
