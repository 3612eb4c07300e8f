/* Implements the constructors of tensor.h, and the public queries of a tensor's type and name. */
#include "core/level.h"
#include "kernels/elementwise.h"

#include <string.h>

/* Every wrapper counts in its level. Usually only the context's holder can, and needs no lock. */
static bool count_in_level_unlocked(ag_ctx *ctx, const ag_tensor *x, int more) {
    atomic_llong *count = &ag_header_of(x->level)->references;
    if (ctx != x->ctx || ctx->shares_wrappers) return false;
    long long after = atomic_load_explicit(count, memory_order_relaxed) + more;
    if (after) atomic_store_explicit(count, after, memory_order_relaxed);
    return after;
}

static void join_level(ag_tensor *x, ag_level *level) {
    x->level = level;
    if (!count_in_level_unlocked(x->ctx, x, 1)) ag_retain(level);
}

/* It leaves nothing that points to other blocks, since a message may yet describe the tensor. */
static void finalize(ag_ctx *ctx, void *block) {
    ag_tensor *x = block;
    if (x->level) {
        if (x->level->kind->forget) x->level->kind->forget(x->level, x);
        ag_release(ctx, x->value);
        ag_release(ctx, x->partner);
        if (x->radicand) ag_release(ctx, x->radicand);
        if (!count_in_level_unlocked(ctx, x, -1)) ag_release(ctx, x->level);
        x->level = NULL, x->value = NULL, x->rank = 0;
    } else if (x->memory != x) {
        ag_release(ctx, x->memory);
    }
    if (x->name) ag_release(ctx, x->name), x->name = NULL;
}

/* Sizes of 0 count as 1 here, since strides are products of the other sizes. */
static bool has_too_many_elements(ag_type type) {
    int64_t count = 1;
    for (int d = 0; d < type.rank; d++)
        if (__builtin_mul_overflow(count, ag_max64(type.shape[d], 1), &count)) return true;
    return count > AG_MAX_ELEMENTS;
}

bool ag_check_count(ag_ctx *ctx, ag_type type) {
    return !has_too_many_elements(type) ||
           ag_error(ctx, AG_ERROR_LIMIT, "allocate", AG_EMPTY,
                    "%s is past the limit of 2^56 elements", ag_type_text(type).text);
}

static bool check_rank(ag_ctx *ctx, const char *op, ag_list operands, int rank) {
    return rank <= AG_MAX_RANK || ag_error(ctx, AG_ERROR_LIMIT, op, operands,
                                           "rank %d is past the limit of %d", rank, AG_MAX_RANK);
}

bool ag_check_rank(const char *op, ag_list operands, int rank) {
    return check_rank(operands.at[0]->ctx, op, operands, rank);
}

bool ag_check_type(ag_ctx *ctx, const char *op, ag_list operands, ag_type type) {
    ag_ints shape = {type.shape, type.rank};
    if ((unsigned)type.dtype >= AG_DTYPE_COUNT)
        return ag_error(ctx, AG_ERROR_TYPE, op, operands, "%d is no element type", type.dtype);
    if (type.rank < 0 || (type.rank && !type.shape))
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, operands, "the shape is malformed");
    if (!check_rank(ctx, op, operands, type.rank)) return false;
    for (int d = 0; d < type.rank; d++)
        if (type.shape[d] < 0)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "the shape %s has a negative size",
                            ag_ints_text(shape).text);
    if (has_too_many_elements(type))
        return ag_error(ctx, AG_ERROR_LIMIT, op, operands,
                        "the shape %s is past the limit of 2^56 elements",
                        ag_ints_text(shape).text);
    return true;
}

static inline ag_tensor *handle(ag_ctx *ctx, size_t bytes, ag_type type, int64_t count) {
    ag_tensor *x = ag_block_new(ctx, bytes, finalize);
    if (!x) return NULL;
    x->type = type;
    x->stride = NULL, x->data = NULL;
    x->ctx = ctx;
    x->count = count;
    x->memory = x->node = x->name = NULL;
    x->level = NULL;
    x->value = x->partner = NULL;
    x->radicand = NULL;
    x->depth = 0;
    x->steepness = AG_SMOOTH;
    x->row_major = x->allocated = x->weak = false;
    return ag_own(ctx, x);
}

/* A tensor with its own shape, and with room for its elements if `stride` is NULL. */
static inline ag_tensor *shaped(ag_ctx *ctx, ag_type type, const int64_t *stride) {
    if (type.rank > 0 && !ag_check_count(ctx, type)) return NULL;
    int64_t count = ag_elements(type), bytes = stride ? 0 : count * ag_dtype_size(type.dtype);
    size_t head = sizeof(ag_tensor) + 2 * sizeof(int64_t) * (size_t)type.rank;
    head = (head + AG_ALIGNMENT - 1) & ~(size_t)(AG_ALIGNMENT - 1);
    bool apart = bytes > AG_MOST_INLINE_BYTES;
    ag_tensor *x = handle(ctx, head + (apart ? 0 : (size_t)bytes), type, count);
    if (!x) return NULL;
    int64_t dense_stride = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        x->dims[d] = type.shape[d];
        x->dims[type.rank + d] = stride ? stride[d] : dense_stride;
        dense_stride *= type.shape[d];
    }
    x->shape = x->dims;
    x->stride = x->dims + type.rank;
    if (stride) return x;
    x->memory = apart ? ag_block_new(ctx, (size_t)bytes, NULL) : x;
    x->data = apart ? x->memory : (char *)x + head;
    x->row_major = x->allocated = true;
    ctx->produced += (uint64_t)bytes;
    return x->memory ? x : NULL;
}

ag_tensor *ag_tensor_new(ag_ctx *ctx, ag_type type) { return shaped(ctx, type, NULL); }

ag_tensor *ag_tensor_on(ag_ctx *ctx, ag_type type, const int64_t *stride, char *data,
                        void *memory) {
    ag_tensor *x = shaped(ctx, type, stride);
    if (!x) return NULL;
    x->data = data;
    x->memory = ag_retain(memory);
    x->row_major = ag_is_row_major(&x->array);
    return x;
}

/* Takes a reference to each of the two. If it fails, the context gets those. */
static ag_tensor *wrapper_holding(ag_level *level, ag_type type, ag_tensor *value,
                                  ag_tensor *partner) {
    int depth = 1 + (partner && partner->depth > value->depth ? partner : value)->depth;
    ag_tensor *x = depth > AG_MAX_NESTING
                       ? ag_error(level->ctx, AG_ERROR_LIMIT, level->kind->name, AG_LIST(value),
                                  "transforms nest past the limit of %d", AG_MAX_NESTING)
                       : handle(level->ctx, sizeof *x, type, ag_elements(type));
    if (!x) {
        ag_own(level->ctx, value), ag_own(level->ctx, partner);
        return NULL;
    }
    join_level(x, level);
    x->value = value;
    x->partner = partner;
    x->depth = (int8_t)depth;
    x->weak = value->weak;
    x->steepness = value->steepness;
    return x;
}

ag_tensor *ag_wrapper(ag_level *level, ag_type type, ag_tensor *value, ag_tensor *partner) {
    return value ? wrapper_holding(level, type, ag_retain(value), ag_retain(partner)) : NULL;
}

ag_tensor *ag_wrapped_result(ag_level *level, size_t height, ag_tensor *value, ag_tensor *partner) {
    ag_take_over(level->ctx, height, partner);
    return wrapper_holding(level, value->type, ag_take_over(level->ctx, height, value), partner);
}

ag_tensor *ag_placeholder(ag_level *level, ag_type type, const int64_t *stride) {
    ag_tensor *x = shaped(level->ctx, type, stride);
    if (x) join_level(x, level);
    return x;
}

ag_tensor *ag_constant(ag_ctx *ctx, ag_type type, double value) {
    static const int64_t no_strides[AG_RANK_CAPACITY];
    ag_tensor *x = ag_tensor_new(ctx, (ag_type){type.dtype, 0, NULL});
    if (!x) return NULL;
    if (type.dtype == AG_F64)
        *(double *)x->data = value;
    else if (type.dtype == AG_F32)
        *(float *)x->data = (float)value;
    else
        ag_cast_kernel(AG_F64, type.dtype)(1, (char *[]){(char *)&value, x->data}, 0);
    ag_header_of(x)->constant = true;
    return type.rank ? ag_tensor_on(ctx, type, no_strides, x->data, x) : x;
}

ag_tensor *ag_constant_like(const ag_tensor *like, ag_type type, double value) {
    ag_tensor *x = ag_constant(like->ctx, type, value);
    if (x) x->weak = like->weak;
    return x;
}

ag_tensor *ag_scalar_like(const ag_tensor *like, double value) {
    return like ? ag_constant_like(like, (ag_type){like->dtype, 0, NULL}, value) : NULL;
}

ag_ctx *ag_context_of(const ag_tensor *x) { return x ? x->ctx : NULL; }

static bool exists(const char *op, const ag_tensor *x) {
    return x && ag_check_alive(x->ctx, op, "the tensor", x);
}

ag_dtype ag_dtype_of(const ag_tensor *x) { return exists("dtype_of", x) ? x->dtype : AG_BOOL; }
ag_ints ag_shape_of(const ag_tensor *x) {
    return exists("shape_of", x) ? (ag_ints){x->shape, x->rank} : AG_SCALAR;
}
int ag_rank(const ag_tensor *x) { return exists("rank", x) ? x->rank : 0; }
int64_t ag_count(const ag_tensor *x) { return exists("count", x) ? x->count : 0; }

bool ag_is_tracked(const ag_tensor *x) { return x && ag_current((ag_tensor *)x)->level; }

const char *ag_name_of(const ag_tensor *x) {
    while (x && !x->name) x = x->value;
    return x ? x->name : NULL;
}

char *ag_name_block(ag_ctx *ctx, const char *name) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    size_t bytes = strlen(name) + 1;
    char *copy = ag_block_new(ctx, bytes, NULL);
    return copy ? memcpy(copy, name, bytes) : NULL;
}

ag_tensor *ag_named(ag_tensor *x, const char *name) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("named", AG_LIST(x));
    if (!ctx) return NULL;
    if (!name) return ag_error(ctx, AG_ERROR_ARGUMENT, "named", AG_LIST(x), "the name is NULL");
    char *copy = ag_name_block(ctx, name);
    if (!copy) return NULL;
    ag_release(ctx, x->name);
    x->name = copy;
    return x;
}
