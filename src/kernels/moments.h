/* The means and the sums of squares of the lines of a large array, in one pass over it.
 *
 * The pass adds up x and x^2 in double precision, and the squared deviations are then
 * sum(x^2) - sum(x)^2 / n. The sums themselves show when that is not accurate. If too many digits
 * cancel, the pass is repeated on x less its mean. A line whose squares leave the range is scaled.
 */
#ifndef AG_KERNELS_MOMENTS_H
#define AG_KERNELS_MOMENTS_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* The results for each line, in the type of its elements. */
enum {
    AG_MEAN,
    AG_MEAN_RESIDUAL, /* what rounding took from the mean */
    AG_SCALE,         /* a normal power of two, which brings the next result near 1 */
    AG_SCALED_SQUARES,
    AG_MOMENTS
};

/* What an infinite element counts as once it is scaled, so that such elements share the slope of a
 * norm. It lies far beyond every finite one. */
static inline double ag_scaled_infinity(ag_dtype dtype) {
    return dtype == AG_F32 ? 0x1p40 : 0x1p400;
}

/* Row-major [matrices, rows, lines, run]. The elements of a line differ in their row, and in their
 * place within a run. */
typedef struct {
    int64_t matrices, rows, lines, run;
} ag_line_layout;

/* False if the axes in `mask` and the others alternate too often. */
bool ag_lay_out_lines(ag_type type, uint32_t mask, ag_line_layout *layout);

int64_t ag_moments_scratch(ag_line_layout layout);

/* For f32 and f64. The squares are of the deviations from the mean if `centred`, and else of the
 * elements, and the first two results are left unset. A result may be NULL. */
void ag_moments_of(ag_dtype dtype, const char *x, ag_line_layout layout, bool centred,
                   char *const *result, void *scratch);

/* The inner loops. They add x - shift to `sum` and its square to `squares`, for a matrix whose
 * rows lie `apart`. Without a shift, they only add up the squares of x. */
typedef void ag_moment_loop(const void *x, int64_t rows, int64_t length, int64_t apart,
                            const double *shift, double *sum, double *squares);
typedef struct {
    struct {
        ag_moment_loop *whole;   /* one shift, and one of each total */
        ag_moment_loop *columns; /* one for each column */
    } f32, f64;
} ag_moment_loop_table;
AG_DECLARE_PER_ISA(ag_moment_loop_table, ag_moment_loops)

#endif
