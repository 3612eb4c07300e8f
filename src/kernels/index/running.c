/* Implements running.h. Each step waits for the one before, so several lines advance together. */
#include "kernels/index/running.h"

#include "kernels/index/panels.h"
#include "kernels/parallel.h"

/* The lines that advance together: in registers, or in vectors if they lie side by side. */
#define FEW_LINES 4
#define MANY_LINES 1024
#define LONG_LINE 4096

enum { RECURRENCE = AG_RUNNING_MAX + 1 };

#define ELEMENT int64_t
#define TOTAL uint64_t
#define NAME(name) name##_i64
#include "running.inc"
#define ELEMENT float
#define TOTAL double
#define NAME(name) name##_f32
#include "running.inc"
#define ELEMENT double
#define TOTAL double
#define NAME(name) name##_f64
#include "running.inc"

static void run(int what, const ag_array *x, const ag_array *terms, int axis, bool backwards,
                const ag_array *out) {
    static ag_panel_kernel *const *const kernels[] = {
        [AG_I64] = kernels_i64, [AG_F32] = kernels_f32, [AG_F64] = kernels_f64};
    int threads = ag_threads_for(2 * ag_elements(x->type)), across = ag_closest_axis(out, axis);
    int64_t share = across < 0 ? 1 : ag_ceil_div(x->shape[across], threads);
    ag_panels work = ag_panels_across(x, terms, axis, out, across,
                                      ag_even_part(ag_round_up(share, 16), MANY_LINES, 16));
    work.visit = kernels[x->dtype][what];
    work.reversed = backwards;
    ag_visit_panels(&work, threads, NULL);
}

void ag_running_array(ag_running what, const ag_array *x, int axis, const ag_array *out) {
    run((int)what, x, x, axis, false, out);
}

void ag_recurrence_array(const ag_array *links, const ag_array *terms, int axis, bool backwards,
                         const ag_array *out) {
    run(RECURRENCE, links, terms, axis, backwards, out);
}
