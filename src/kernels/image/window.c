/* Lays out the staged planes and the bands of window.h. */
#include "kernels/image/window.h"

bool ag_staging_init(ag_staging *s, ag_dtype dtype, ag_window window, int64_t windows) {
    for (int axis = 0; axis < 2; axis++)
        if (window.out[axis] == 1) window.stride[axis] = 1;
    s->window = window;
    int64_t lanes = ag_window_kernels()->vector_bytes / ag_dtype_size(dtype);
    int64_t span = ag_window_span(&window, 1, 1);
    /* A tall stride stages rows that no window reads. */
    int64_t rows = windows / window.out[1] / ag_ceil_div(window.stride[0], window.kernel[0]);
    s->rows = ag_even_part(window.out[0], ag_max64(1, rows), 1);
    s->bands = ag_ceil_div(window.out[0], s->rows);
    s->phases = ag_min64(window.stride[1], span);
    s->pitch = ag_round_up(window.out[1], lanes) + (span - 1) / window.stride[1];
    s->line = s->phases * s->pitch;
    int64_t lines = ag_window_span(&window, 0, s->rows);
    if ((double)(lines + ag_taps(&window)) * (double)s->line > 0x1p48) return false;
    s->plane = ag_round_up(lines * s->line, lanes);
    return true;
}

ag_band ag_band_in(const ag_staging *s, char *scratch) {
    int64_t *offset = (int64_t *)scratch;
    const ag_window *w = &s->window;
    for (int64_t j = 0; j < w->kernel[1]; j++) {
        int64_t column = j * w->dilation[1];
        int64_t first = column % w->stride[1] * s->pitch + column / w->stride[1];
        for (int64_t i = 0; i < w->kernel[0]; i++)
            offset[i * w->kernel[1] + j] = first + i * w->dilation[0] * s->line;
    }
    return (ag_band){.staging = s, .tap_offset = offset, .staged = scratch + ag_offsets_bytes(w)};
}
