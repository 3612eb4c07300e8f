/* A tensor is plain (it views memory) or a wrapper, by which a level tracks a lower tensor.
 * The constructors here give tensors that the context owns, or NULL with an error. */
#ifndef AG_CORE_TENSOR_H
#define AG_CORE_TENSOR_H

#include "core/context.h"

#include <ambigrad/tensor.h>

#define AG_MAX_ELEMENTS ((int64_t)1 << 56)

/* Whether a derivative may be infinite, and if so whether some elements may be masked; see
 * ops/steep.h. */
enum { AG_SMOOTH, AG_STEEP, AG_STEEP_BUT_MASKED };
typedef uint8_t ag_steepness;

typedef struct ag_radicand ag_radicand;

struct ag_tensor {
    /* A wrapper has only the type. */
    union {
        ag_array array;
        struct {
            AG_ARRAY_FIELDS
        };
    };
    ag_ctx *ctx;
    int64_t count;
    void *memory;          /* plain: the block that holds `data`, which may be this tensor */
    ag_level *level;       /* wrapper: who tracks it */
    ag_tensor *value;      /* wrapper: what it wraps */
    ag_tensor *partner;    /* wrapper: a second lower tensor, such as a tangent */
    void *node;            /* wrapper: the level's own record of it */
    ag_radicand *radicand; /* wrapper: a block, if it is a root; see ops/roots.h */
    char *name;
    int8_t depth;   /* the wrappers down to a plain tensor */
    bool allocated; /* plain, and `memory` was made for it: it is no view */
    bool row_major; /* plain, and stored without gaps */
    bool weak;      /* made of C numbers, integers and bools: yields its type to other operands */
    ag_steepness steepness;
    int64_t dims[]; /* room for the shape and the strides */
};

/* Makes a new tensor weak, with all that it wraps, and returns it. It may be NULL. */
static inline ag_tensor *ag_weaken(ag_tensor *x) {
    for (ag_tensor *part = x; part; part = part->value) part->weak = true;
    return x;
}

/* Whether a plain tensor's elements may be changed unseen: nothing else refers to it or to them. */
static inline bool ag_is_exclusive(const ag_tensor *x) {
    return x->allocated && ag_is_unique(x) && ag_is_unique(x->memory) &&
           !ag_header_of(x->memory)->constant;
}

static inline ag_type ag_retyped(ag_type type, ag_dtype dtype) {
    type.dtype = dtype;
    return type;
}

/* The same kind of number in double precision. */
static inline ag_dtype ag_wide_dtype(ag_dtype dtype) {
    return dtype == AG_F32 ? AG_F64 : dtype == AG_C64 ? AG_C128 : dtype;
}

static inline bool ag_same_type(ag_type a, ag_type b) {
    return a.dtype == b.dtype && ag_same_shape(a, b);
}

static inline bool ag_broadcasts_to(ag_type from, ag_type to) {
    bool fits = from.rank <= to.rank;
    for (int d = 1; fits && d <= from.rank; d++)
        fits = from.shape[from.rank - d] == 1 || from.shape[from.rank - d] == to.shape[to.rank - d];
    return fits;
}

/* Checks a type that a user gave: its dtype, rank, sizes and number of elements. */
bool ag_check_type(ag_ctx *ctx, const char *op, ag_list operands, ag_type type);

/* Checks the number of elements of a result. */
bool ag_check_count(ag_ctx *ctx, ag_type type);

/* Checks the rank of a result, of at least one operand, against AG_MAX_RANK. */
bool ag_check_rank(const char *op, ag_list operands, int rank);

/* A copy of a name, as a block with one reference; NULL with an error. */
char *ag_name_block(ag_ctx *ctx, const char *name);

/* Uninitialised, row-major memory. */
ag_tensor *ag_tensor_new(ag_ctx *ctx, ag_type type);

/* A plain tensor on `data`, which the block `memory` keeps alive. */
ag_tensor *ag_tensor_on(ag_ctx *ctx, ag_type type, const int64_t *stride, char *data, void *memory);

/* `value` as `level` sees it. `type` is that of `value`, or borrows from it. */
ag_tensor *ag_wrapper(ag_level *level, ag_type type, ag_tensor *value, ag_tensor *partner);

/* ag_wrapper for the result of a step that began at that height of the context. The caller uses
 * `value` and `partner` no longer than the wrapper. */
ag_tensor *ag_wrapped_result(ag_level *level, size_t height, ag_tensor *value, ag_tensor *partner);

/* A wrapper that wraps nothing, and has its own copy of a shape and strides. */
ag_tensor *ag_placeholder(ag_level *level, ag_type type, const int64_t *stride);

/* An unchangeable tensor that holds one value everywhere, in the memory of one element. */
ag_tensor *ag_constant(ag_ctx *ctx, ag_type type, double value);

/* ag_constant in the context of `like`, and weak if that is. */
ag_tensor *ag_constant_like(const ag_tensor *like, ag_type type, double value);

/* The same of rank 0, with the dtype of `like`, which may be NULL. */
ag_tensor *ag_scalar_like(const ag_tensor *like, double value);

#endif
