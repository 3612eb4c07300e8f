/** @file
 * The handles, element types and short lists that the rest of the interface passes around.
 */
#ifndef AMBIGRAD_TYPES_H
#define AMBIGRAD_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <initializer_list>
#define AG_API extern "C" __attribute__((visibility("default")))
#else
#define AG_API __attribute__((visibility("default")))
#endif

/* A variable of each thread. The quickest model keeps a library from being loaded by dlopen, except
 * under glibc, which holds some room for that. */
#ifdef __GLIBC__
#define AG_THREAD_LOCAL_ __thread __attribute__((tls_model("initial-exec")))
#else
#define AG_THREAD_LOCAL_ __thread
#endif

/* A copy of a list's items that outlasts the caller's statement, or NULL if there is no memory. */
AG_API const void *ag_keep_list_(const void *items, size_t bytes, int serial);

#ifdef __cplusplus
#define AG_SPAN_(span, element, ...)                                                               \
    (ag_span_<span, element>(std::initializer_list<element>{__VA_ARGS__}, __COUNTER__))
#define AG_STRUCT_(type, ...) (type{__VA_ARGS__})
/* It must be inlined, since ag_keep_list_ knows a list by the place from which it is called. */
template <class Span, class Element>
inline __attribute__((always_inline)) Span ag_span_(std::initializer_list<Element> items,
                                                    int serial) {
    const void *kept = ag_keep_list_(items.begin(), items.size() * sizeof(Element), serial);
    return Span{static_cast<const Element *>(kept), static_cast<int>(items.size())};
}
#else
#define AG_SPAN_(span, element, ...)                                                               \
    ((span){(element[]){__VA_ARGS__}, (int)(sizeof((element[]){__VA_ARGS__}) / sizeof(element))})
#define AG_STRUCT_(type, ...) ((type){__VA_ARGS__})
#endif

/** The most axes that a tensor can have. */
#define AG_MAX_RANK 8

typedef struct ag_ctx ag_ctx;       /**< Owns tensors and functions, and holds the first error. */
typedef struct ag_tensor ag_tensor; /**< A strided view of numbers of one type. */
typedef struct ag_fn ag_fn;         /**< A function from tensors to tensors. */

/** Element types: bool, int64_t, float, double, and complex pairs of float and of double. */
typedef enum { AG_BOOL, AG_I64, AG_F32, AG_F64, AG_C64, AG_C128 } ag_dtype;

/** The kind of an error. ag_message() has the details. */
typedef enum {
    AG_OK,
    AG_ERROR_ARGUMENT,   /**< a value that the call does not accept */
    AG_ERROR_SHAPE,      /**< shapes or axes that do not fit */
    AG_ERROR_TYPE,       /**< an element type that the op does not take */
    AG_ERROR_INDEX,      /**< an index out of range */
    AG_ERROR_STATE,      /**< a call out of order, or one that a transform forbids */
    AG_ERROR_LIMIT,      /**< past a stated limit */
    AG_ERROR_MEMORY,     /**< the allocator refused */
    AG_ERROR_DERIVATIVE, /**< a derivative that does not exist or could not be found */
    AG_ERROR_EXTERNAL,   /**< a file, a library or a callback failed */
} ag_code;

/** Borrowed tensors. */
typedef struct {
    ag_tensor *const *at;
    int count;
} ag_list;
/** A list of its arguments. Like each such macro, it lasts to the end of the enclosing block. */
#define AG_LIST(...) AG_SPAN_(ag_list, ag_tensor *, __VA_ARGS__)
#define AG_EMPTY AG_STRUCT_(ag_list, NULL, 0) /**< no tensors */

/** Borrowed integers: a shape, strides, axes, or positions of inputs. */
typedef struct {
    const int64_t *at;
    int count;
} ag_ints;
#define AG_INTS(...) AG_SPAN_(ag_ints, int64_t, __VA_ARGS__)
#define AG_SHAPE(...) AG_INTS(__VA_ARGS__)
#define AG_SCALAR AG_STRUCT_(ag_ints, NULL, 0) /**< the shape of rank 0 */

#endif
