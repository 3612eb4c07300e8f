/* Windows that slide over an image, for convolution and pooling.
 *
 * For pooling, the rows that a band of windows covers are first staged: padded, and with the
 * columns of each phase of the stride put side by side. Then one tap of a row of windows is a
 * contiguous run, which may be read in whole vectors. */
#ifndef AG_KERNELS_IMAGE_WINDOW_H
#define AG_KERNELS_IMAGE_WINDOW_H

#include "kernels/image/box.h"
#include "kernels/isa.h"

enum { AG_DEPTH, AG_HEIGHT, AG_WIDTH, AG_WINDOW_AXES };

/* `out` counts the windows; none reaches past the padding. A plane has a depth of 1. */
typedef struct {
    int64_t in[3], out[3], kernel[3], stride[3], padding[3], dilation[3];
} ag_window;

static inline int64_t ag_taps(const ag_window *w) { return ag_product(w->kernel, AG_WINDOW_AXES); }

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
    band->rows = ag_min64(band->staging->rows, band->staging->window.out[AG_HEIGHT] - band->first);
}

/* Moves the band between its staged planes and `image`, the first of its row-major planes. */
void ag_move_band(ag_box_move move, ag_dtype dtype, const ag_band *band, char *image);

/* A position is the row-major number of a tap in its window, held in the image's type. */
typedef enum {
    AG_POOL_MAX,    /* windows and positions from an image */
    AG_POOL_PICK,   /* windows from an image and positions */
    AG_POOL_MEAN,   /* windows from an image */
    AG_POOL_PLACE,  /* the transpose of AG_POOL_PICK */
    AG_POOL_SPREAD, /* the transpose of AG_POOL_MEAN */
} ag_pooling;

/* `image`, `windows` and `positions` are row-major. */
typedef struct {
    void (*fill)(const ag_band *band, double value);
    ag_box_mover *move_box;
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
