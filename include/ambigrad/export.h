/** @file
 * Writing a function as plain C, for a controller or for CasADi. docs/export.md has the details.
 *
 *     ag_fn *jacobian = ag_jacobian(f, AG_WRT(0), AG_AUTO);
 *     ag_export_c(jacobian, AG_LIST(x), "slopes", (ag_export_options){0});
 *
 * writes slopes.c and slopes.h, which need a C99 compiler and libm, and nothing of this library.
 */
#ifndef AMBIGRAD_EXPORT_H
#define AMBIGRAD_EXPORT_H

#include "types.h"

/** A borrowed list of names. */
typedef struct {
    const char *const *at;
    int count;
} ag_names;
#define AG_NAMES(...) AG_SPAN_(ag_names, const char *, __VA_ARGS__)

/** Settings of ag_export_c(). A field that is zero takes its default. */
typedef struct {
    const char *folder;       /**< an existing one; by default the working directory */
    ag_names inputs, results; /**< C identifiers for all of each; by default x0, x1... and y0... */
    const char *comment;      /**< any text, for the top of both files */
    /** The name of a second entry point, which has CasADi's calling convention. */
    const char *casadi;
    /** Where a long step meets inf or NaN, fail with a return code, and leave out the slow and
     * careful version of that step. The code is then smaller, and its time steadier. */
    bool finite_only;
} ag_export_options;

/** Writes `f`, for inputs with the shapes and types of `like`, as NAME.c and NAME.h. They define
 *
 *     int NAME(const double *in_x0, ..., double *out_y0, ..., NAME_work *work);
 *
 * on row-major arrays, which allocates nothing, keeps no state, and returns 0 or a code of the
 * header. Tensors that `f` captures become constants. Traced code keeps the branches that it takes
 * on the values of `like`, which must belong to the context of `f`. Nothing is kept of any
 * argument.
 *
 * Fails as a call of ag_compile(f) would; if a name cannot be a symbol in C; if `f` has an op that
 * calls the user's code or LAPACK, or reads wrapped memory that may change; if an array has 2^31
 * elements, or a constant more than 2^24; or if a file cannot be written. A failure leaves no new
 * file, and old ones as they were. */
AG_API ag_code ag_export_c(ag_fn *f, ag_list like, const char *name, ag_export_options options);

#endif
