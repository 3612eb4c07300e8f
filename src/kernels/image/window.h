/* Windows that slide over planes, for convolution and pooling.
 *
 * The rows that a band of windows covers are first staged: padded, and with the columns of each
 * phase of the stride put side by side. Then one tap of a row of windows is a contiguous run, which
 * may be read in whole vectors. */
#ifndef AG_KERNELS_IMAGE_WINDOW_H
#define AG_KERNELS_IMAGE_WINDOW_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* Pairs are (height, width). `out` counts the windows; none reaches past the padding. */
typedef struct {
    int64_t in[2], out[2], kernel[2], stride[2], padding[2], dilation[2];
} ag_window;

static inline int64_t ag_taps(const ag_window *w) { return w->kernel[0] * w->kernel[1]; }

/* The padded rows or columns that `count` windows cover. */
static inline int64_t ag_window_span(const ag_window *w, int axis, int64_t count) {
    return (count - 1) * w->stride[axis] + (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

/* The layout of staged planes, in elements. */
typedef struct {
    ag_window window;
    int64_t rows, bands;   /* a plane's rows of windows come in bands of up to `rows` */
    int64_t phases, pitch; /* a staged row has `phases` runs of length `pitch` */
    int64_t line, plane;   /* the size of a staged row, and of a band of one plane */
} ag_staging;

/* Chooses even bands of about `windows` windows. False if a band would be too large to address. */
bool ag_staging_init(ag_staging *staging, ag_dtype dtype, ag_window window, int64_t windows);

/* One band of some consecutive planes. */
typedef struct {
    const ag_staging *staging;
    const int64_t *tap_offset; /* where each tap of the first window lies in a staged plane */
    void *staged;
    int64_t planes, first, rows; /* `first` and `rows` count rows of windows */
} ag_band;

static inline int64_t ag_offsets_bytes(const ag_window *w) {
    return ag_round_up(ag_taps(w) * (int64_t)sizeof(int64_t), AG_ALIGNMENT);
}

/* A band without planes or rows, in scratch: ag_offsets_bytes(), and then the staged planes. */
ag_band ag_band_in(const ag_staging *staging, char *scratch);

static inline void ag_select_band(ag_band *band, int64_t number) {
    band->first = number * band->staging->rows;
    band->rows = ag_min64(band->staging->rows, band->staging->window.out[0] - band->first);
}

/* A position is the row-major number of a tap in its window, held in the image's type. */
typedef enum {
    AG_POOL_MAX,    /* windows and positions from an image */
    AG_POOL_PICK,   /* windows from an image and positions */
    AG_POOL_MEAN,   /* windows from an image */
    AG_POOL_PLACE,  /* the transpose of AG_POOL_PICK */
    AG_POOL_SPREAD, /* the transpose of AG_POOL_MEAN */
} ag_pooling;

/* An `image` is the first of a band's planes, which are row-major, as are `windows` and
 * `positions`. `columns` has a row for each plane and tap, with a number for each window; its rows
 * are `stride` apart, which leaves room for a vector after each. */
typedef struct {
    void (*fill)(const ag_band *band, double value);
    void (*stage)(const ag_band *band, const void *image);
    void (*add_staged)(const ag_band *band, void *image);
    void (*im2col)(const ag_band *band, void *columns, int64_t stride);
    void (*col2im)(const ag_band *band, const void *columns, int64_t stride);
    void (*pool)(ag_pooling pooling, const ag_band *band, void *windows, void *positions);
    /* Pooling without staging, for windows of 2 by 2 that tile their planes. */
    void (*pool_pairs)(ag_pooling pooling, const ag_window *window, int64_t planes, void *image,
                       void *windows, void *positions);
} ag_real_windows;

typedef struct {
    int64_t vector_bytes;
    ag_real_windows f32, f64;
} ag_window_table;
AG_DECLARE_PER_ISA(ag_window_table, ag_window_kernels)

static inline const ag_real_windows *ag_windows_of(ag_dtype dtype) {
    return dtype == AG_F32 ? &ag_window_kernels()->f32 : &ag_window_kernels()->f64;
}

#endif
