/* Sorting and searching along one axis, for i64, f32 and f64. NaN is the greatest number, and the
 * two zeros are equal. The arrays have one rank, and `out` is a row-major array of positions. */
#ifndef AG_KERNELS_ORDER_ORDER_H
#define AG_KERNELS_ORDER_ORDER_H

#include "kernels/index/panels.h"
#include "kernels/isa.h"

/* The bytes that one thread needs to find the first `wanted` elements of a line in their order. */
int64_t ag_sort_scratch(int64_t length, int64_t wanted);

/* The start of each line's stable order: as many positions as `out` has room for. */
void ag_argsort_array(const ag_array *x, int axis, bool descending, const ag_array *out,
                      void *scratch, int threads);

/* Lists in order at most `most` positions of a contiguous line, among which are those of its
 * `wanted` greatest elements. Gives their number, or -1 if it finds no list so short. `position`
 * has room for one more. */
#define AG_MOST_WANTED 128
#define AG_LONGEST_SHORTLIST (2 * AG_MOST_WANTED + 8)
typedef int64_t ag_shortlist_kernel(const void *line, int64_t length, int64_t wanted, int64_t most,
                                    int64_t *position);
typedef struct {
    ag_shortlist_kernel *of[AG_DTYPE_COUNT];
} ag_shortlist_table;
AG_DECLARE_PER_ISA(ag_shortlist_table, ag_shortlists)

/* For each element of `x`, how many of its line of `sorted` come before it, or if `right`, do not
 * come after it. Lines run along the last axis. */
void ag_search_sorted_array(const ag_array *sorted, const ag_array *x, bool right,
                            const ag_array *out);

/* The first greatest or least element of each line. Here NaN wins both ways. */
void ag_first_extreme_array(const ag_array *x, int axis, bool least, const ag_array *out);

/* Its kernels, which look for the least if `reversed`, on panels of up to AG_EXTREMES_WIDTH lines.
 */
#define AG_EXTREMES_WIDTH 1024
typedef struct {
    ag_panel_kernel *of[AG_DTYPE_COUNT];
} ag_extreme_kernel_table;
AG_DECLARE_PER_ISA(ag_extreme_kernel_table, ag_extreme_kernels)

#endif
