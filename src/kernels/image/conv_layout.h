/* How a convolution is cut into bands, and how a band is laid out in scratch.
 *
 * One array is staged: the image, or the result if the image is the target. Each position of the
 * other one, the unstaged array, meets a window of it. A band is a box of positions. What its
 * windows cover is copied, with the padding, so that a tap is one offset from any position.
 *
 * Along an axis there is a copy for each phase of the stride, in which the taps are shifts. Or the
 * axis is unfolded, with a copy for each tap. That copies more, but leaves no gaps between the
 * rows, so that short rows can share a vector. The order is [channel, copy..., position...]. */
#ifndef AG_KERNELS_IMAGE_CONV_LAYOUT_H
#define AG_KERNELS_IMAGE_CONV_LAYOUT_H

#include "kernels/image/conv_tiles.h"
#include "kernels/image/window.h"

/* The images are a first axis, with one tap. */
#define AG_CONV_AXES (1 + AG_WINDOW_AXES)

typedef enum {
    AG_CONV_IMAGE,  /* [images, groups, inputs, in...] */
    AG_CONV_KERNEL, /* [groups, outputs, inputs, kernel...] */
    AG_CONV_RESULT, /* [images, groups, outputs, out...] */
} ag_conv_role;

/* No size is 0. */
typedef struct {
    ag_conv_role target; /* the array that is computed */
    ag_dtype dtype;
    int64_t images, groups, inputs, outputs;
    ag_window window;
} ag_conv;

/* What a position is along an axis. */
typedef enum {
    AG_CONV_FORWARD, /* a window, which reads the image */
    AG_CONV_GATHER,  /* `stride` pixels, each of which reads the windows that cover it */
    AG_CONV_SCATTER, /* a window, which is added to the image tap by tap */
} ag_conv_direction;

/* An axis of a row-major array, along which positions lie `step` elements apart. */
typedef struct {
    int64_t size, pitch, step;
} ag_conv_line;

typedef struct {
    ag_conv_direction direction;
    bool copy_per_tap; /* or else for each offset from `lowest` */
    int64_t taps, dilation, padding;
    ag_conv_line source, unstaged; /* `source` is the array that is staged */
    int64_t period;                /* taps this far apart reach the same unstaged elements */
    int64_t lowest, span;          /* of ag_conv_reach() */
    int64_t positions, extent;     /* of the whole, and of a band */
    int64_t copies, length;        /* of the staged band */
    int64_t copy_pitch, pitch;     /* of the staged band */
    int64_t dense_pitch;           /* in a row-major array of a band's positions */
} ag_conv_axis;

typedef struct {
    ag_conv_axis axis[AG_CONV_AXES];
    int64_t channels, rows; /* the channels of a group: staged, and unstaged */
    int64_t chunk;          /* how many channels are staged at a time */
    int64_t lanes, strip;   /* the positions of a vector, and the rows of a tile */
    int64_t panel_vectors;  /* how many vectors correlate() takes at a time */
    int64_t bands, band_positions, band_vectors;
    int64_t staged_pitch, dense_pitch; /* from channel to channel */
    int run_axis;  /* from this axis on, a band's positions are consecutive when staged */
    bool dense;    /* they are not in the unstaged array, which passes through a row-major band */
    bool wide;     /* the kernel's gradient takes correlate_wide() */
    bool in_place; /* the source serves as the staged band */
} ag_conv_layout;

/* Depends on the sizes and the instruction set alone. False if a band is too large to address. */
bool ag_conv_choose_layout(ag_conv_layout *layout, const ag_conv *conv);

/* The source's index under a tap of position 0. */
int64_t ag_conv_reach(const ag_conv_axis *axis, int64_t tap);

/* The unstaged index that belongs to a tap of position 0. */
int64_t ag_conv_landing(const ag_conv_axis *axis, int64_t tap);

/* Where a tap of position 0 lies in a staged channel. */
int64_t ag_conv_tap_offset(const ag_conv_axis *axis, int64_t tap);

/* The source's index at the start of a copy, in the first band. */
static inline int64_t ag_conv_copy_origin(const ag_conv_axis *axis, int64_t copy) {
    return axis->copy_per_tap ? ag_conv_reach(axis, copy) : axis->lowest + copy;
}

#endif
