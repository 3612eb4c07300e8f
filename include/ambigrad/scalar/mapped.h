/** @file
 * The type on which ag_map() runs a kernel: all the elements of a tensor at once.
 */
#ifndef AMBIGRAD_SCALAR_MAPPED_H
#define AMBIGRAD_SCALAR_MAPPED_H

/** A tensor, or a C number that has not met one yet. Its comparisons give this type too, so a
 * kernel that branches does not compile. Its fields are private. */
typedef struct {
    enum { AG_REAL_NUMBER_, AG_INTEGER_NUMBER_, AG_WHOLE_TENSOR_ } kind;
    double number;
    ag_tensor *tensor;
} ag_mapped;

#ifdef __cplusplus
#define AG_MAPPED_(kind, number, tensor) (ag_mapped{ag_mapped::kind, number, tensor})
#define AG_HOLDS_(x, name) ((x).kind == ag_mapped::name)
#else
#define AG_MAPPED_(kind, number, tensor) ((ag_mapped){kind, number, tensor})
#define AG_HOLDS_(x, name) ((x).kind == name)
#endif
#define AG_MAPPED_OP_ static inline AG_UNUSED ag_mapped

AG_MAPPED_OP_ ag_mapped_lift(ag_tensor *x) { return AG_MAPPED_(AG_WHOLE_TENSOR_, 0, x); }
AG_MAPPED_OP_ ag_mapped_number_(double x) { return AG_MAPPED_(AG_REAL_NUMBER_, x, NULL); }
AG_MAPPED_OP_ ag_mapped_constant(AG_UNUSED ag_mapped like, double x) {
    return ag_mapped_number_(x);
}

/* `x` as a tensor of the context of `like`. */
static inline AG_UNUSED ag_tensor *ag_mapped_tensor_(ag_mapped x, ag_mapped like) {
    ag_ctx *context = ag_context_of(like.tensor);
    return AG_HOLDS_(x, AG_WHOLE_TENSOR_)  ? x.tensor
           : AG_HOLDS_(x, AG_REAL_NUMBER_) ? ag_number(context, x.number)
                                           : ag_integer(context, (int64_t)x.number);
}

#define AG_MAPPED_UNARY_(name, ...)                                                                \
    AG_MAPPED_OP_ ag_mapped_##name(ag_mapped x) {                                                  \
        if (AG_HOLDS_(x, AG_WHOLE_TENSOR_)) return ag_mapped_lift((ag_##name)(x.tensor));          \
        return ag_mapped_number_(ag_double_##name(x.number));                                      \
    }
#define AG_MAPPED_BINARY_(name, ...)                                                               \
    AG_MAPPED_OP_ ag_mapped_##name(ag_mapped a, ag_mapped b) {                                     \
        if (AG_HOLDS_(a, AG_WHOLE_TENSOR_) || AG_HOLDS_(b, AG_WHOLE_TENSOR_))                      \
            return ag_mapped_lift((ag_##name)(ag_mapped_tensor_(a, b), ag_mapped_tensor_(b, a)));  \
        return ag_mapped_number_(ag_double_##name(a.number, b.number));                            \
    }
#define AG_MAPPED_PARAMETRIC_(name, ...)                                                           \
    AG_MAPPED_OP_ ag_mapped_##name(ag_mapped x, ag_mapped alpha) {                                 \
        if (AG_HOLDS_(alpha, AG_WHOLE_TENSOR_))                                                    \
            return ag_mapped_lift(ag_fail(ag_context_of(alpha.tensor),                             \
                                          "the parameter of ag_" #name " must be a C number"));    \
        if (AG_HOLDS_(x, AG_WHOLE_TENSOR_))                                                        \
            return ag_mapped_lift((ag_##name)(x.tensor, alpha.number));                            \
        return ag_mapped_number_(ag_double_##name(x.number, alpha.number));                        \
    }

AG_UNARY_OPS(AG_MAPPED_UNARY_)
AG_BINARY_OPS(AG_MAPPED_BINARY_)
AG_PARAMETRIC_OPS(AG_MAPPED_PARAMETRIC_)
AG_COMPARISON_OPS(AG_MAPPED_BINARY_)
AG_MAPPED_UNARY_(isnan, )
AG_MAPPED_UNARY_(isfinite, )
AG_MAPPED_UNARY_(logical_not, )
AG_MAPPED_UNARY_(stop_gradient, )
AG_MAPPED_BINARY_(logical_and, )
AG_MAPPED_BINARY_(logical_or, )
AG_MAPPED_BINARY_(gammainc, )
AG_MAPPED_BINARY_(gammaincc, )

AG_MAPPED_OP_ ag_mapped_betainc(ag_mapped a, ag_mapped b, ag_mapped x) {
    ag_mapped like = AG_HOLDS_(a, AG_WHOLE_TENSOR_) ? a : AG_HOLDS_(b, AG_WHOLE_TENSOR_) ? b : x;
    if (!AG_HOLDS_(like, AG_WHOLE_TENSOR_))
        return ag_mapped_number_(ag_double_betainc(a.number, b.number, x.number));
    return ag_mapped_lift((ag_betainc)(ag_mapped_tensor_(a, like), ag_mapped_tensor_(b, like),
                                       ag_mapped_tensor_(x, like)));
}

AG_MAPPED_OP_ ag_mapped_where(ag_mapped mask, ag_mapped a, ag_mapped b) {
    if (!AG_HOLDS_(mask, AG_WHOLE_TENSOR_)) return mask.number != 0 ? a : b;
    return ag_mapped_lift(
        (ag_where)(mask.tensor, ag_mapped_tensor_(a, mask), ag_mapped_tensor_(b, mask)));
}

__attribute__((error("a kernel of ag_map cannot read a value"))) double ag_mapped_item(ag_mapped x);

#undef AG_MAPPED_OP_
#undef AG_MAPPED_UNARY_
#undef AG_MAPPED_BINARY_
#undef AG_MAPPED_PARAMETRIC_

#endif
