/* The innermost sums of a convolution, with a position in each lane of a vector. Tables say where
 * everything lies, so these kernels know nothing of axes, strides or padding. */
#ifndef AG_KERNELS_IMAGE_CONV_TILES_H
#define AG_KERNELS_IMAGE_CONV_TILES_H

#include "kernels/isa.h"
#include "kernels/prefetch.h"

/* One tap of one staged channel: the offsets of its pixel and of its weight. */
typedef struct {
    int64_t staged, kernel;
} ag_conv_term;

/* The offsets of `lanes` consecutive positions. A whole vector may be read from the staged one. */
typedef struct {
    int64_t staged, unstaged, lanes;
} ag_conv_vector;

/* Joins, for each row, term and vector, these three:
 *   staged[term.staged + vector.staged]
 *   kernel[row kernel_pitch + term.kernel]
 *   unstaged[row unstaged_pitch + vector.unstaged] */
typedef struct {
    const char *staged;
    char *kernel, *unstaged;
    int64_t kernel_pitch, unstaged_pitch;
    int64_t rows, term_count, vector_count;
    const ag_conv_term *terms;
    const ag_conv_vector *vectors;
    bool add;          /* to what is there */
    ag_upcoming *next; /* is fetched meanwhile */
} ag_conv_product;

typedef struct {
    int64_t lanes, tile_rows;
    /* Computes `unstaged`, as a sum over the terms. */
    void (*convolve)(const ag_conv_product *product);
    /* Computes `kernel`, whose terms are consecutive, as a sum over the vectors. Those that are not
     * whole come last, and have equally many lanes. The aligned `panel` has room for a vector of
     * each row of a tile for each of them. */
    void (*correlate)(const ag_conv_product *product, void *panel);
    /* The same with the rows in the lanes of two vectors, which saves summing across lanes. Each
     * listed vector has one position; or in f32 each has two, and the rows are half as many. They
     * come in runs that are consecutive in `unstaged`. The panel has room for two vectors for each.
     */
    void (*correlate_wide)(const ag_conv_product *product, int64_t run, void *panel);
    bool (*all_finite)(const void *data, int64_t count);
} ag_real_convs;

typedef struct {
    ag_real_convs f32, f64;
} ag_conv_table;
AG_DECLARE_PER_ISA(ag_conv_table, ag_conv_kernels)

static inline const ag_real_convs *ag_convs_of(ag_dtype dtype) {
    return dtype == AG_F32 ? &ag_conv_kernels()->f32 : &ag_conv_kernels()->f64;
}

#endif
