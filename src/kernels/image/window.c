/* Lays out the staged planes and the bands of window.h. */
#include "kernels/image/window.h"

bool ag_staging_init(ag_staging *s, ag_dtype dtype, ag_window window, int64_t windows) {
    for (int axis = AG_HEIGHT; axis <= AG_WIDTH; axis++)
        if (window.out[axis] == 1) window.stride[axis] = 1;
    s->window = window;
    int64_t lanes = ag_window_kernels()->vector_bytes / ag_dtype_size(dtype);
    int64_t span = ag_window_span(&window, AG_WIDTH, 1);
    /* A tall stride stages rows that no window reads. */
    int64_t rows = windows / window.out[AG_WIDTH] /
                   ag_ceil_div(window.stride[AG_HEIGHT], window.kernel[AG_HEIGHT]);
    s->rows = ag_even_part(window.out[AG_HEIGHT], ag_max64(1, rows), 1);
    s->bands = ag_ceil_div(window.out[AG_HEIGHT], s->rows);
    s->phases = ag_min64(window.stride[AG_WIDTH], span);
    s->pitch = ag_round_up(window.out[AG_WIDTH], lanes) + (span - 1) / window.stride[AG_WIDTH];
    s->line = s->phases * s->pitch;
    int64_t lines = ag_window_span(&window, AG_HEIGHT, s->rows);
    if ((double)(lines + ag_taps(&window)) * (double)s->line > 0x1p48) return false;
    s->plane = ag_round_up(lines * s->line, lanes);
    return true;
}

ag_band ag_band_in(const ag_staging *s, char *scratch) {
    int64_t *offset = (int64_t *)scratch;
    const ag_window *w = &s->window;
    for (int64_t j = 0; j < w->kernel[AG_WIDTH]; j++) {
        int64_t column = j * w->dilation[AG_WIDTH];
        int64_t first = column % w->stride[AG_WIDTH] * s->pitch + column / w->stride[AG_WIDTH];
        for (int64_t i = 0; i < w->kernel[AG_HEIGHT]; i++)
            offset[i * w->kernel[AG_WIDTH] + j] = first + i * w->dilation[AG_HEIGHT] * s->line;
    }
    return (ag_band){.staging = s, .tap_offset = offset, .staged = scratch + ag_offsets_bytes(w)};
}

void ag_move_band(ag_box_move move, ag_dtype dtype, const ag_band *band, char *image) {
    const ag_staging *s = band->staging;
    const ag_window *w = &s->window;
    int64_t size = ag_dtype_size(dtype), width = w->in[AG_WIDTH], stride = w->stride[AG_WIDTH];
    int64_t top = band->first * w->stride[AG_HEIGHT] - w->padding[AG_HEIGHT];
    ag_interval all_rows = {0, ag_window_span(w, AG_HEIGHT, band->rows)};
    ag_interval rows = ag_inside(all_rows, top, 1, w->in[AG_HEIGHT]);
    for (int64_t phase = 0; phase < s->phases; phase++) {
        int64_t left = phase - w->padding[AG_WIDTH];
        int64_t slots = ag_ceil_div(ag_window_span(w, AG_WIDTH, w->out[AG_WIDTH]) - phase, stride);
        ag_interval run = ag_inside((ag_interval){0, slots}, left, stride, width);
        if (rows.begin >= rows.end || run.begin >= run.end) continue;
        const ag_box_axis box[] = {{.count = 1},
                                   {.count = 1},
                                   {band->planes, w->in[AG_HEIGHT] * width, s->plane},
                                   {rows.end - rows.begin, width, s->line},
                                   {run.end - run.begin, stride, 1}};
        int64_t pixel = (top + rows.begin) * width + left + run.begin * stride;
        int64_t slot = rows.begin * s->line + phase * s->pitch + run.begin;
        ag_windows_of(dtype)->move_box(move, box, image + pixel * size,
                                       (char *)band->staged + slot * size);
    }
}
