/** @file
 * Scalar code: C with loops and branches, written once over the type AG_S and run on any of these.
 *
 * | type             | holds                                           | gives                   |
 * |------------------|-------------------------------------------------|-------------------------|
 * | `double`         |                                                 | the value               |
 * | `ag_dual`        | `value`, `tangent[1]`                           | forward mode            |
 * | `ag_jet`         | `value`, `tangent[AG_JET_LANES]`                | the same, in SIMD lanes |
 * | `ag_wide_jet`    | `value`, `tangent[8]`                           | see below               |
 * | `ag_taped`       | `value`, and a place on a scalar tape           | reverse mode            |
 * | `ag_dual_dual`   | a dual whose numbers are `ag_dual`              | forward over forward    |
 * | `ag_dual_taped`  | a dual whose numbers are `ag_taped`             | reverse over forward    |
 * | `ag_taped_dual`  | a taped scalar whose numbers are `ag_dual`      | forward over reverse    |
 * | `ag_taped_taped` | a taped scalar whose numbers are `ag_taped`     | reverse over reverse    |
 * | `ag_traced`      | a step of a trace; see ag_traced_function()     | every mode and order    |
 *
 * `ag_wide_jet` is what ag_scalar_function() tries first. It is a jet whose products follow IEEE,
 * so a tangent is either that of `ag_jet` or NaN.
 *
 * With this header, the ops of elementwise.h take these scalars too, beside C numbers; comparisons
 * give a bool, and ag_item() the value as a double. Two scalars of different types do not compile
 * together, so perturbations cannot be confused. Zeroed memory holds the constant 0 of every type.
 *
 * For each type T whose numbers have the type N:
 * - `T T_lift(N x)` is `x` as a constant of this level.
 * - `T T_make(N value, N tangent)` makes a dual; ag_jet_seed() makes a jet.
 *
 * For each taped type, on a tape from ag_scalar_tape_new(), whose context gets the errors:
 * - `void T_begin(tape)` forgets what the tape held, and records this thread's ops of type T.
 * - `T T_watch(tape, N x)` makes an input. Fails unless that tape is recording.
 *   `T_watch_n(tape, count, const N *x, T *out)` makes an array of them.
 * - `ag_code T_backward(tape, T y)` ends the recording, and sweeps it from `y`.
 *   `T_backward_n(tape, count, const T *y, const N *cotangent)` sweeps from several results. A tape
 *   can be swept again. Both fail if memory ran out, or if the recording used a tracked scalar of
 *   an enclosing tape of the same type or of another thread, or one that another thread has
 * computed from two tracked ones.
 * - `N T_gradient(tape, T x)` reads the last sweep. Fails with NaN unless `x` is from T_watch().
 */
#ifndef AMBIGRAD_SCALAR_H
#define AMBIGRAD_SCALAR_H

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__)
#error "ambigrad/scalar.h needs IEEE arithmetic: compile this file with -fno-fast-math"
#endif

#include "ambigrad.h"
#include "scalar/incomplete.h"
#include "scalar/instance.h"
#include "scalar/tape.h"

/** The lanes of ag_jet. A program may define it before it includes this header, and then all its
 * files must agree, or they do not link. A C file that passes no jets to other files may define
 * AG_LOCAL_JETS too, and choose for itself. */
#ifndef AG_JET_LANES
#define AG_JET_LANES 4
#endif

#if defined(__ELF__) && (defined(__cplusplus) || !defined(AG_LOCAL_JETS))
/* Defines one symbol in a section group that is named after the lanes. The linker keeps one group
 * of each name, so it finds two definitions just if two files disagree. */
static __attribute__((used)) void ag_state_jet_lanes_(void) {
    __asm__(".ifndef .Lag_jet_lanes_%c0\n"
            ".pushsection .rodata.ag_jet_lanes_%c0, \"aG\", %%progbits, ag_jet_lanes_%c0, comdat\n"
            ".globl ag_files_disagree_on_AG_JET_LANES\n"
            ".hidden ag_files_disagree_on_AG_JET_LANES\n"
            ".Lag_jet_lanes_%c0: ag_files_disagree_on_AG_JET_LANES: .byte 0\n"
            ".popsection\n"
            ".endif" ::"i"(AG_JET_LANES));
}
#endif

/** In generic code: `name` for the present AG_S, such as name_double or name_ag_dual. */
#define AG_NAME(name) AG_SECOND_(AG_JOIN_(AG_S, _IS_TYPEDEF_), AG_PASTED_NAME_, ~)(name##_)
/* AG_S is a macro in a file for scalar/instances.inc, and a typedef in AG_BODY(). */
#define AG_S_IS_TYPEDEF_ ~, AG_PICKED_NAME_
#define AG_PASTED_NAME_(start) AG_JOIN_(start, AG_S)
#define AG_PICKED_NAME_(start) _Generic((AG_S *)0 AG_EACH_TYPE_(AG_NAME_CASE_, start))
#define AG_NAME_CASE_(type, start) , type * : start##type

#ifndef __cplusplus
/** The C number `x` as a constant of a scalar type: `AG_S sum = ag_as(AG_S, 0);` */
#define ag_as(type, x) AG_PICK_OR_(AG_ZERO_(type), constant, 0)(AG_ZERO_(type), x)
/* With {0}, gcc would miss braces in an initialiser around it. */
#define AG_ZERO_(type) (__extension__(type[1]){})[0]
#endif

/** Lists further types for the ops, as `X(type, name)` each. Redefine it after making them with
 * scalar/forward.inc or scalar/reverse.inc, for other counts of lanes or deeper nesting. */
#define AG_OWN_SCALARS(X, name)

#define AG_RARELY_(condition) __builtin_expect(!!(condition), 0)
#ifdef AG_INLINE_ /* a file of the library has its own */
#elif defined(__OPTIMIZE__)
#define AG_INLINE_ static inline AG_UNUSED __attribute__((always_inline))
#else
#define AG_INLINE_ static inline AG_UNUSED
#endif

/** `double`, as AG_INNER_S names it. */
typedef double ag_double;

/* NOLINTBEGIN(readability-duplicate-include): each inclusion makes a type */
#include "scalar/double.inc"

#define AG_S ag_jet
#define AG_LANES AG_JET_LANES
#define AG_IEEE_PRODUCTS false
#include "scalar/jet.inc"

#define AG_S ag_wide_jet
#define AG_LANES 8
#define AG_IEEE_PRODUCTS true
#include "scalar/jet.inc"

#define AG_S ag_dual
#define AG_INNER_S ag_double
#include "scalar/forward.inc"

#define AG_S ag_dual_dual
#define AG_INNER_S ag_dual
#include "scalar/forward.inc"

#define AG_S ag_taped
#define AG_INNER_S ag_double
#define AG_TAPE 0
#include "scalar/reverse.inc"

/* The ops of these three are long, so the compiler chooses which to inline. */
#define AG_S ag_dual_taped
#define AG_INNER_S ag_taped
#define AG_DEFINE static inline AG_UNUSED
#include "scalar/forward.inc"

#define AG_S ag_taped_dual
#define AG_INNER_S ag_dual
#define AG_TAPE 1
#define AG_DEFINE static inline AG_UNUSED
#include "scalar/reverse.inc"

#define AG_S ag_taped_taped
#define AG_INNER_S ag_taped
#define AG_TAPE 2
#define AG_DEFINE static inline AG_UNUSED
#include "scalar/reverse.inc"
/* NOLINTEND(readability-duplicate-include) */

/* clang-format off */
#define AG_SCALARS_(X, name)                                                                       \
    X(ag_traced, name) X(ag_dual, name) X(ag_jet, name) X(ag_taped, name) X(ag_dual_dual, name)                       \
    X(ag_dual_taped, name) X(ag_taped_dual, name) X(ag_taped_taped, name)                          \
    X(ag_wide_jet, name) AG_OWN_SCALARS(X, name)
/* clang-format on */

#include "scalar/mapped.h"
#include "scalar/traced.h"

#include "scalar/formulas.h"
#include "scalar/functions.h"

#ifndef __cplusplus
#include "scalar/spelling.h"
#endif

#endif
