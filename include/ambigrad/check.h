/** @file
 * The derivative checker: it compares the modes with each other and with finite differences, and
 * says where and why they differ. It takes no step or tolerance, and repeats exactly.
 *
 * A wrong derivative is a verdict, not an error. After an error the verdict is AG_UNDECIDED, and
 * the report's `detail` holds the message. A report is plain data, which needs no freeing.
 */
#ifndef AMBIGRAD_CHECK_H
#define AMBIGRAD_CHECK_H

#include "types.h"

#include <stdio.h>

/** The outcome of a check, or of one row. */
typedef enum {
    AG_UNDECIDED, /**< nothing was found wrong, but differences cannot tell */
    AG_PASSED,
    AG_EXPLAINED, /**< derivatives and differences part, for a cause that is no wrong rule */
    AG_FAILED,
    AG_SKIPPED, /**< only for a row: it does not apply, or a rule lacks that mode or order */
} ag_verdict;

/** Why the verdict is AG_FAILED or AG_EXPLAINED. */
typedef enum {
    AG_NO_CAUSE,
    AG_WRONG_SLOPE,        /**< a first derivative differs from differences of the value */
    AG_WRONG_TRANSPOSE,    /**< reverse mode differs from forward mode */
    AG_WRONG_SECOND_ORDER, /**< first derivatives are right, and theirs are not */
    AG_WRONG_PLAN,         /**< the compiled function differs from the eager one */
    AG_KINK,               /**< a kink, tie or jump at the point */
    AG_HIDDEN_INFINITY,    /**< a zero hid an infinite slope */
    AG_STOPPED_GRADIENT,   /**< ag_stop_gradient() */
    AG_NOT_DETERMINISTIC,
    AG_NOT_FINITE, /**< a NaN or inf */
} ag_cause;

/** The rows of a report. */
typedef enum {
    AG_PASS_VALUE,    /**< one evaluation against another */
    AG_PASS_FORWARD,  /**< forward mode, or a hand-written derivative, against differences */
    AG_PASS_REVERSE,  /**< against forward mode, or differences if that is lacking or wrong */
    AG_PASS_SECOND,   /**< both modes over both modes, against differences and each other */
    AG_PASS_SINGLE,   /**< single precision against double, in which the other rows are made */
    AG_PASS_COMPILED, /**< plans against eager calls */
    AG_PASS_OPS,      /**< each custom rule by itself; each op too, if a row above did not pass */
    AG_PASS_COUNT
} ag_pass;

/** What one comparison found. */
typedef struct {
    ag_verdict verdict;
    /** The largest difference that was seen, and the smallest that would have counted, relative to
     * the size of the derivative. Both are 0 if no numbers were compared. */
    double difference, tolerance;
} ag_row;

/** One element of an input or a result. */
typedef struct {
    int tensor;     /**< its position among the inputs or the results; -1 if none is singled out */
    int64_t index;  /**< row-major */
    char text[160]; /**< such as `"weights"[3, 1]`; empty if none is singled out */
} ag_element;

/** One entry of a Jacobian. At second order, the output is an element of a first derivative, for
 * one result or along one input, which its text names. */
typedef struct {
    ag_element input, output;
    /** What the derivative gives, and what it should. At a kink, `expected` is the slope to the
     * right, and `left` that to the left. Both are NaN if they are not known. */
    double claimed, expected, left;
} ag_entry;

enum { AG_REPORTED_OPERANDS = 4 };

/** The first op at fault. */
typedef struct {
    char name[64];   /**< a custom rule's name, or an op's such as "sqrt"; empty if there is none */
    char result[64]; /**< the name that its result was given by ag_named(), if any */
    char inside[64]; /**< the outermost checkpoint, scan or rule that holds it, if any */
    int64_t step;    /**< from 0, among the ops that depend on `wrt` (within their holder) */
    ag_entry entry;  /**< in terms of its own operands and results */
    int operand_count;
    /** The first operands: name, type and, for an elementwise op, the value at the element. */
    char operands[AG_REPORTED_OPERANDS][160];
} ag_culprit;

/** What a check found, for programs; ag_print_report() shows it to people. */
typedef struct {
    ag_verdict verdict;
    ag_cause cause;
    ag_pass pass;       /**< where the cause showed */
    bool reverse_alone; /**< reverse mode was held against differences */
    bool by_hand;       /**< from one of the checks of C functions below */
    ag_row rows[AG_PASS_COUNT];
    ag_entry entry; /**< of the whole function; if undecided, an input too weak to show, if any */
    ag_culprit op;
    char detail[640]; /**< why a row was skipped or a pass gave an error, if there is more to say */
    int64_t evaluations; /**< calls of the function or of one of its derivatives */
} ag_report;

/** Checks the derivatives of `f` at `in`, for the inputs that `wrt` lists. It calls `f` at nearby
 * points, where it may fail or give NaN, and on double precision if the inputs are single. It
 * leaves nothing in the context. Fails as a call of `f` would, if `wrt` does not list floating
 * inputs, if `report` is NULL, or inside a transform. */
AG_API ag_code ag_check(ag_fn *f, ag_ints wrt, ag_list in, ag_report *report);

/** Plain C on arrays. Each `out` arrives as zeros. Outside its domain a function gives NaN. */
typedef double ag_c_scalar(const double *x, void *user);
typedef void ag_c_vector(const double *x, double *out, void *user);
typedef void ag_c_product(const double *x, const double *v, double *out, void *user);

/** @name Hand-written derivatives at `x`, which has `n` elements. These need no context. They
 * fail if an argument but `user` is NULL, if a size is not positive, or for lack of memory. @{ */
AG_API ag_code ag_check_gradient(ag_c_scalar *f, ag_c_vector *gradient, int64_t n, const double *x,
                                 void *user, ag_report *report);
/** `f` has `m` results, and `jacobian` writes `m` rows of `n`. */
AG_API ag_code ag_check_jacobian(ag_c_vector *f, ag_c_vector *jacobian, int64_t m, int64_t n,
                                 const double *x, void *user, ag_report *report);
/** `product` gives the Hessian times `v`. It is compared with differences of `gradient`. */
AG_API ag_code ag_check_hvp(ag_c_vector *gradient, ag_c_product *product, int64_t n,
                            const double *x, void *user, ag_report *report);
/** @} */

/** Writes a report as a short table. Fails if an argument is NULL or the stream refuses. */
AG_API ag_code ag_print_report(FILE *stream, const ag_report *report);

#endif
