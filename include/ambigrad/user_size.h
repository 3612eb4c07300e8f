/** @file
 * Finds the size of what `user` points to from its static type, the same at any level of
 * optimisation. Nothing here is for direct use; see ag_set_user_size().
 */
#ifndef AMBIGRAD_USER_SIZE_H
#define AMBIGRAD_USER_SIZE_H

#include "preprocessor.h"
#include "types.h"

#ifdef __cplusplus

/* Overloads of `make` for a pointer to a complete type, and for an array. Any other `user` finds
 * the C function. */
#define AG_SIZING_OVERLOADS_(make, parameters, arguments)                                          \
    template <class T, size_t bytes = sizeof(T)>                                                   \
    inline ag_fn *make(AG_UNPACK_ parameters, T *const &user) {                                    \
        return ag_set_user_size(make(AG_UNPACK_ arguments, static_cast<void *>(user)), bytes);     \
    }                                                                                              \
    template <class T, size_t count> inline ag_fn *make(AG_UNPACK_ parameters, T(&user)[count]) {  \
        return ag_set_user_size(make(AG_UNPACK_ arguments, static_cast<void *>(user)),             \
                                sizeof user);                                                      \
    }

#else

/* gcc 11 misplaces a _Pragma in the arguments of a nested macro. So there the warnings are kept
 * away by making this a system header. */
#if !defined(__clang__) && __GNUC__ < 12
#pragma GCC system_header
#define AG_BEGIN_QUIET_
#define AG_END_QUIET_
#else
/* clang-format off */
#define AG_BEGIN_QUIET_                                                                            \
    _Pragma("GCC diagnostic push")                                                                 \
    _Pragma("GCC diagnostic ignored \"-Wunused-value\"")                                           \
    _Pragma("GCC diagnostic ignored \"-Wnested-externs\"")                                         \
    _Pragma("GCC diagnostic ignored \"-Wvla\"")
#define AG_END_QUIET_ _Pragma("GCC diagnostic pop")
/* clang-format on */
#endif

/* The type of the last of five arguments. Commas inside braces split the arguments further, and
 * then the comma operator finds the last, though an array decays there. */
#define AG_LAST_TYPE_(...) AG_LAST_OF_(__VA_ARGS__, AG_JUST_FIVE_, ~)(__VA_ARGS__)
#define AG_LAST_OF_(a, b, c, d, e, next, ...) AG_SECOND_(next(), AG_BY_COMMAS_, ~)
#define AG_JUST_FIVE_() ~, AG_FIFTH_
#define AG_FIFTH_(a, b, c, d, e) __typeof__(e)
#define AG_BY_COMMAS_(a, b, c, d, ...) __typeof__((a, b, c, d, __VA_ARGS__))

/* None of these needs a complete type. A parameter of a function or an array type becomes a
 * pointer, and only an array passes a qualifier on to what that points to. */
#define AG_POINTER_CLASS_ 5
#define AG_SAME_ __builtin_types_compatible_p
#define AG_TYPE_IF_(test, A, B) __typeof__(*__builtin_choose_expr(test, (A *)0, (B *)0))
#define AG_IS_FUNCTION_(T) AG_SAME_(void (*)(T), void (*)(T *))
#define AG_IS_ARRAY_(T) (!AG_SAME_(void (*)(volatile T), void (*)(T)))
#define AG_ITEM_(T) __typeof__(**__builtin_choose_expr(AG_IS_ARRAY_(T), (T *)0, (char **)0))
/* Only an array of unknown or variable length is compatible with one of none. */
#define AG_HAS_LENGTH_(T) (AG_IS_ARRAY_(T) && !AG_SAME_(T, AG_ITEM_(T)[0]))

/* sizeof refuses an incomplete type, but an external object may have one, and the compiler then
 * says that its size is unknown. The object is never defined or referred to. */
#define AG_USER_SIZE_(...) AG_NAME_SIZE_(__COUNTER__, AG_LAST_TYPE_(__VA_ARGS__))
#define AG_NAME_SIZE_(n, type) AG_FIND_SIZE_(n, type)
/* clang-format off */
#define AG_FIND_SIZE_(n, type)                                                                     \
    __extension__({                                                                                \
        AG_BEGIN_QUIET_                                                                            \
        typedef type ag_given##n;                                                                  \
        typedef AG_TYPE_IF_(__builtin_classify_type(*(ag_given##n *)0) == AG_POINTER_CLASS_ &&     \
                            !AG_IS_FUNCTION_(ag_given##n), ag_given##n, void *) ag_outer##n;       \
        typedef AG_TYPE_IF_(AG_IS_ARRAY_(ag_outer##n), AG_ITEM_(ag_outer##n) *, ag_outer##n)       \
            ag_pointer##n;                                                                         \
        typedef __typeof__(*(ag_pointer##n)0) ag_target##n;                                        \
        typedef AG_TYPE_IF_(AG_SAME_(ag_target##n, void), ag_fn, ag_target##n) ag_not_void##n;     \
        typedef AG_TYPE_IF_(AG_IS_FUNCTION_(ag_not_void##n), ag_fn, ag_not_void##n) ag_data##n;    \
        typedef AG_TYPE_IF_(AG_HAS_LENGTH_(ag_outer##n), ag_outer##n, ag_data##n) ag_whole##n;     \
        extern AG_TYPE_IF_(AG_IS_ARRAY_(ag_whole##n), ag_fn, ag_whole##n) ag_object_##n;           \
        size_t ag_size##n = AG_HAS_LENGTH_(ag_whole##n)                                            \
            ? sizeof(AG_TYPE_IF_(AG_HAS_LENGTH_(ag_whole##n), ag_whole##n, char))                  \
            : __builtin_object_size((const void *)&ag_object_##n, 0);                              \
        AG_END_QUIET_                                                                              \
        ag_size##n == (size_t)-1 ? 0 : ag_size##n;                                                 \
    })
/* clang-format on */

#endif
#endif
