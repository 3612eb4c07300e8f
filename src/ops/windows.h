/* What convolution and pooling share. The attribute of their ops is an ag_window. */
#ifndef AG_OPS_WINDOWS_H
#define AG_OPS_WINDOWS_H

#include "kernels/image/window.h"
#include "ops/rules.h"

static inline ag_ints ag_window_attr(const ag_window *window) {
    return (ag_ints){(const int64_t *)window, sizeof *window / sizeof(int64_t)};
}
static inline const ag_window *ag_window_in(ag_ints attr) { return (const ag_window *)attr.at; }

/* ag_enter for real operands of this rank. */
ag_ctx *ag_enter_images(const char *op, ag_list operands, int rank);

/* A window of one tap over one pixel, whose last axes are then set. */
#define AG_UNIT_WINDOW ((ag_window){{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0}, {1, 1, 1}})

/* Checks the last `axes` of a window, and sets `out` from `in`; or, if `transposed`, `in` from
 * `out`. */
bool ag_fit_window(const char *op, ag_list operands, ag_window *window, int axes, bool transposed);

/* For `prepare`: adds room for ag_row_major_inputs to a kernel's scratch, which fails if it is -1.
 */
int64_t ag_scratch_with_inputs(const ag_frame *frame, int64_t kernel_bytes);

/* For `run`: sets each input's row-major data, copied if need be. Returns the kernel's scratch. */
char *ag_row_major_inputs(const ag_frame *frame, char **data);

#endif
