/** @file
 * Sparse Jacobians and Hessians, whose pattern is found from the function's ops.
 *
 * A matrix has a column for each element of the inputs in `wrt`, taken in that order and row-major
 * within each. The rows of a Jacobian are the elements of all results in the same way. The pattern
 * holds at every input of the given shapes, so it may list entries that are zero at some.
 */
#ifndef AMBIGRAD_SPARSE_H
#define AMBIGRAD_SPARSE_H

#include "transforms.h"

/** Which entries to give. Both triangles include the diagonal. */
typedef enum { AG_ALL_ENTRIES, AG_LOWER_TRIANGLE, AG_UPPER_TRIANGLE } ag_triangle;

/** Settings of a sparse derivative. A field that is zero takes its default. */
typedef struct {
    ag_triangle triangle;
    /** AG_AUTO differentiates each repeat of the function by its own inputs, where that is cheaper
     * than colours; else it takes a Jacobian's longest rows in reverse mode, if that saves
     * products. The other modes always take a product for each colour. */
    ag_mode mode;
    bool dense; /**< give the whole matrix, of shape [rows, columns], with zeros filled in */
} ag_sparse_options;

/** (inputs) -> (the Jacobian's entries as a vector, in the order of ag_pattern_of()).
 * The pattern is found now, from the shapes and types of `like`, which stands for the inputs; its
 * values matter only to ag_scalar_function(). The function belongs to the context of `f`, and keeps
 * `f` alive. Fails as a call of `f` or another transform would, if `f` reads the value of a tensor
 * that depends on an input, if a result or an input that varies is not f32 or f64, or past 2^27
 * entries. A call fails on inputs unlike `like`, or if `f` has changed so that the pattern does not
 * hold. */
AG_API ag_fn *ag_sparse_jacobian(ag_fn *f, ag_ints wrt, ag_list like, ag_sparse_options options);

/** As ag_sparse_jacobian(), for the Hessian of the first result, which must be a real scalar. */
AG_API ag_fn *ag_sparse_hessian(ag_fn *f, ag_ints wrt, ag_list like, ag_sparse_options options);

/** (inputs, a multiplier for each result) -> (the sum of all results times their multipliers).
 * A call fails unless each multiplier has the shape and type of its result. */
AG_API ag_fn *ag_lagrangian(ag_fn *f);

/** Where the entries are: row by row, and by ascending column within a row. Indices start at 0.
 * `row` and `column` are the coordinate (COO) form, and `row_start` and `column` the CSR form. */
typedef struct {
    int64_t rows, columns, count;
    const int64_t *row_start;    /**< `rows` + 1 positions */
    const int64_t *row, *column; /**< of each of the `count` entries */
    int64_t products;            /**< the colours: a call takes so many products, or less work */
} ag_pattern;

/** The pattern of a function from ag_sparse_jacobian() or ag_sparse_hessian(), compiled or not. The
 * arrays are the function's own. Fails with zeros on any other function. */
AG_API ag_pattern ag_pattern_of(const ag_fn *f);

#endif
