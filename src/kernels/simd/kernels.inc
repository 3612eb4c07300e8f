/* Turns the rules of the instance PLAIN into kernels, and exports their table as TABLE. Besides
 * what loop.inc asks for, the includer defines the lists UNARY, PIECEWISE_CONSTANT and BINARY,
 * HOLOMORPHIC if the instance is complex, and how many vectors are in flight: UNROLL_LIGHT(order)
 * and UNROLL_HEAVY(order), and for a unary rule UNROLL(rule, cost, order). */
#include "loop.inc"

/* Derivatives two and three come from the slope over a dual and over a dual of duals. Where the
 * plain product is not NaN it equals chain, at a fifth of the instructions. So they are first
 * computed in the instance `fast`, whose chain is that product, and a NaN is mended by `careful`,
 * which is the plain instance compiled for size. */
#define AG_S VEC
#define AG_MASK MASK
#define AG_FN(name) name##_fast
#define AG_DEFINE AG_FLAT
#define AG_GIVES_ALL
#include "fast_path.inc"

#define AG_INNER_S VEC
#define AG_INNER(name) name##_fast
#define AG_S fast1
#define AG_FN(name) name##_fast1
#define AG_DEFINE AG_FLAT
#include "dual_vector.inc"

#define AG_INNER_S fast1
#define AG_INNER(name) name##_fast1
#define AG_S fast2
#define AG_FN(name) name##_fast2
#define AG_DEFINE AG_FLAT
#include "dual_vector.inc"

#define AG_INNER_S VEC
#define AG_INNER(name) PLAIN(name)
#define AG_S careful1
#define AG_FN(name) name##_careful1
#define AG_DEFINE static AG_UNUSED __attribute__((cold))
#include "dual_vector.inc"

#define AG_INNER_S careful1
#define AG_INNER(name) name##_careful1
#define AG_S careful2
#define AG_FN(name) name##_careful2
#define AG_DEFINE static AG_UNUSED __attribute__((cold))
#include "dual_vector.inc"

/* The value and the first three derivatives. The compiler drops those that a kernel leaves out. */
#define JET_BODY(name, kind)                                                                       \
    void name##_##kind##_jet(const VEC *in, VEC *out) {                                            \
        kind##1 seed = make_##kind##1(in[0], PLAIN(constant)(in[0], 1));                           \
        kind##2 x = make_##kind##2(seed, constant_##kind##1(seed, 1));                             \
        kind##2 y = name##_##kind##2(x), slope = name##_slope_##kind##2(x, y);                     \
        out[0] = y.value.value, out[1] = slope.value.value;                                        \
        out[2] = slope.value.tangent[0], out[3] = slope.tangent[0].tangent[0];                     \
    }

#define KERNEL(name) static void name(int64_t n, char *const *arg, unsigned splat)

#define KERNEL_HEAVY(name, compute, inputs, unroll)                                                \
    KERNEL(name) {                                                                                 \
        run((loop){compute, NULL, inputs, 1, unroll, false}, n, arg, arg + inputs, splat);         \
    }
#define KERNEL_LIGHT(name, compute, inputs, unroll)                                                \
    __attribute__((noinline)) KERNEL_HEAVY(name##_many, compute, inputs, unroll) KERNEL(name) {    \
        run_few_or(name##_many, (loop){compute, NULL, inputs, 1, 1, false}, n, arg, splat);        \
    }

#define VALUE_KERNEL(name, cost)                                                                   \
    AG_FLAT void name##_body(const VEC *in, VEC *out) { out[0] = PLAIN(name)(in[0]); }             \
    KERNEL_##cost(name##_kernel0, name##_body, 1, UNROLL(AG_RULE_##name, cost, 0))

/* Outside the domain, where the value is NaN, a derivative of NaN stands. */
static __attribute__((cold)) void mend(ag_kernel *value, loop_body *careful, VEC x, VEC *jet) {
    VEC y, sum = jet[1] + jet[2] + jet[3], better[most_operands];
    value(VECTOR_BYTES / ELEMENT_BYTES, (char *[]){(char *)&x, (char *)&y}, 0);
    if (!AG_V(any)(PLAIN(ne)(sum, sum) & PLAIN(eq)(y, y))) return;
    careful(&x, better);
    for (int k = 1; k <= AG_COMPILED_ORDER; k++)
        jet[k] = AG_V(select)(PLAIN(ne)(jet[k], jet[k]) & PLAIN(eq)(y, y), better[k], jet[k]);
}

#define JET_KERNEL(name, cost, order, compute, mend)                                               \
    KERNEL(name##_kernel##order) {                                                                 \
        run((loop){compute, mend, 1, order + 1, UNROLL(AG_RULE_##name, cost, order), true}, n,     \
            arg, arg + 2, splat);                                                                  \
    }

/* clang-format off */
#define UNARY_KERNELS(name, cost)                                                                  \
    VALUE_KERNEL(name, cost)                                                                       \
    AG_FLAT void name##_slope_body(const VEC *in, VEC *out) {                                      \
        out[0] = PLAIN(name)(in[0]), out[1] = PLAIN(name##_slope)(in[0], out[0]);                  \
    }                                                                                              \
    AG_FLAT JET_BODY(name, fast)                                                                  \
    static __attribute__((cold)) JET_BODY(name, careful)                                           \
    static __attribute__((cold, noinline)) void name##_mend(const VEC *x, VEC *jet) {              \
        mend(name##_kernel0, name##_careful_jet, *x, jet);                                         \
    }                                                                                              \
    JET_KERNEL(name, cost, 1, name##_slope_body, NULL)                                             \
    JET_KERNEL(name, cost, 2, name##_fast_jet, name##_mend)                                       \
    JET_KERNEL(name, cost, 3, name##_fast_jet, name##_mend)
/* clang-format on */

/* Picks the loop for the tangents that are there. */
AG_FLAT void run_dual(loop_body *by_a, loop_body *by_b, loop_body *by_both, int unroll, int64_t n,
                      char *const *arg, unsigned splat) {
    char *without_ta[] = {arg[0], arg[1], arg[3]};
    if (!arg[3])
        run((loop){by_a, NULL, 3, 2, unroll, false}, n, arg, arg + 4, splat);
    else if (arg[2])
        run((loop){by_both, NULL, 4, 2, unroll, false}, n, arg, arg + 4, splat);
    else
        run((loop){by_b, NULL, 3, 2, unroll, false}, n, without_ta, arg + 4,
            (splat & 3) | (splat >> 1 & 4));
}

#define DUAL_BODY(name, suffix, tangent)                                                           \
    AG_FLAT void name##suffix(const VEC *in, VEC *out) {                                           \
        VEC a = in[0], b = in[1], y = PLAIN(name)(a, b);                                           \
        out[0] = y, out[1] = tangent;                                                              \
    }

#define BINARY_KERNELS(name, cost, ...)                                                            \
    AG_FLAT void name##_body(const VEC *in, VEC *out) { out[0] = PLAIN(name)(in[0], in[1]); }      \
    KERNEL_##cost(name##_kernel, name##_body, 2, UNROLL_##cost(0))                                 \
        DUAL_BODY(name, _by_a, PLAIN(name##_da)(a, b, y, in[2]))                                   \
            DUAL_BODY(name, _by_b, PLAIN(name##_db)(a, b, y, in[2]))                               \
                DUAL_BODY(name, _by_both,                                                          \
                          PLAIN(name##_da)(a, b, y, in[2]) + PLAIN(name##_db)(a, b, y, in[3]))     \
                    KERNEL(name##_dual_kernel) {                                                   \
        run_dual(name##_by_a, name##_by_b, name##_by_both, UNROLL_##cost(1), n, arg, splat);       \
    }

UNARY(UNARY_KERNELS)
PIECEWISE_CONSTANT(VALUE_KERNEL)
BINARY(BINARY_KERNELS)

#define UNARY_ROW(name, cost)                                                                      \
    [AG_RULE_##name] = {name##_kernel0, name##_kernel1, name##_kernel2, name##_kernel3},
#define PIECEWISE_CONSTANT_ROW(name, cost) [AG_RULE_##name] = {name##_kernel0},
#define BINARY_ROW(name, ...) [AG_RULE_##name] = {name##_kernel, name##_dual_kernel},
const ag_rule_kernels AG_ISA_NAME(TABLE) = {
    {UNARY(UNARY_ROW) PIECEWISE_CONSTANT(PIECEWISE_CONSTANT_ROW)}, {BINARY(BINARY_ROW)}};
