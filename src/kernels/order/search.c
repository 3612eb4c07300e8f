/* Searches: for the place of a number in a sorted line, and for a line's extreme. */
#include "kernels/order/order.h"
#include "kernels/parallel.h"

/* So many bisections run side by side, without branches, to hide the latency of their loads. */
#define SEARCHES 8

#define ELEMENT int64_t
#define NAME(name) name##_i64
#include "bisect.inc"
#define ELEMENT float
#define NAME(name) name##_f32
#include "bisect.inc"
#define ELEMENT double
#define NAME(name) name##_f64
#include "bisect.inc"

void ag_search_sorted_array(const ag_array *sorted, const ag_array *x, bool right,
                            const ag_array *out) {
    int axis = x->rank - 1;
    ag_panels work = ag_panels_across(sorted, x, axis, out, -1, 1);
    work.visit = x->dtype == AG_I64 ? bisect_i64 : x->dtype == AG_F32 ? bisect_f32 : bisect_f64;
    work.range = sorted->shape[axis];
    work.reversed = right;
    work.splits = true;
    ag_visit_panels(&work, ag_threads_for(8 * ag_elements(x->type)), NULL);
}

void ag_first_extreme_array(const ag_array *x, int axis, bool least, const ag_array *out) {
    int threads = ag_threads_for(ag_elements(x->type) / 4), across = ag_closest_axis(x, axis);
    int64_t share = across < 0 ? 1 : ag_ceil_div(x->shape[across], threads);
    int64_t width = ag_even_part(ag_round_up(share, 16), AG_EXTREMES_WIDTH, 16);
    ag_panels work = ag_panels_across(x, x, axis, out, across, width);
    work.visit = ag_extreme_kernels()->of[x->dtype];
    work.reversed = least;
    ag_visit_panels(&work, threads, NULL);
}
