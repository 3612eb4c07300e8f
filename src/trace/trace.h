/* A trace: what one run of a user's scalar code computed, step by step. Start here to read this
 * folder. For y[k] = c[k] * sin(x[from[k]]) in a loop over k:
 *
 *     tracer.c       runs the body on ag_traced, whose ops append nodes: a sin and a mul for each k
 *     repeats.c      finds that these pairs are alike, and need nothing of each other
 *     schedule.c     writes them once, as steps on vectors: gather by `from`, sin, times `c`
 *     replay.c       runs those steps as tensor ops
 *
 * The levels see only ordinary ops, so derivatives, vmap, sparsity and plans need nothing more. A
 * branch leaves a guard (ops/guard.h), by which a plan notices that it has to be recorded again. */
#ifndef AG_TRACE_TRACE_H
#define AG_TRACE_TRACE_H

#include "core/function.h"

#include <ambigrad/scalar.h>

#define AG_MOST_NODES (1 << 27)

#define AG_ARITHMETIC_OF_ONE(X) AG_UNARY_OPS(X) X(stop_gradient, )
#define AG_OPERATIONS_OF_ONE(X) AG_ARITHMETIC_OF_ONE(X) AG_UNARY_TESTS_(X)
#define AG_ARITHMETIC_OF_TWO(X) AG_BINARY_OPS(X) X(gammainc, ) X(gammaincc, )
#define AG_OPERATIONS_OF_TWO(X) AG_ARITHMETIC_OF_TWO(X) AG_PARAMETRIC_OPS(X) AG_BINARY_TESTS_(X)

/* In the order of their numbers of operands. */
#define AG_NAME_OPERATION(name, ...) AG_DO_##name,
typedef enum {
    AG_DO_READ, /* an element of an input */
    AG_DO_GUARD,
    AG_OPERATIONS_OF_ONE(AG_NAME_OPERATION) AG_LAST_OF_ONE,
    AG_OPERATIONS_OF_TWO(AG_NAME_OPERATION) AG_LAST_OF_TWO,
    AG_DO_betainc,
    AG_DO_where
} ag_operation;

static inline int ag_arity(ag_operation op) {
    return (op > AG_DO_READ) + (op > AG_LAST_OF_ONE) + (op > AG_LAST_OF_TWO);
}

/* Of each operation but AG_DO_READ and AG_DO_GUARD. */
typedef struct {
    double (*on_numbers)(const double *x);
    ag_tensor *(*on_tensors)(ag_tensor *const *x);
} ag_operation_info;
extern const ag_operation_info ag_operations[];

/* The number of an earlier node, or if negative, the complement of the number of a constant. */
typedef int32_t ag_term;

typedef struct {
    ag_operation op;
    union {
        ag_term operand[3];
        struct {
            int32_t input, element;
        };
    };
} ag_node;

/* An array in a block, which grows. It starts zeroed. */
#define AG_GROWING(type)                                                                           \
    struct {                                                                                       \
        type *at;                                                                                  \
        int64_t count;                                                                             \
    }

static inline bool ag_has_room(ag_ctx *ctx, void *array, int64_t count, size_t size) {
    void **block = array;
    size_t bytes = (size_t)count * size;
    return (*block && bytes <= ag_block_capacity(*block)) || ag_block_grow(ctx, block, bytes);
}

/* Appends an item to an AG_GROWING. False if there is no memory. */
#define AG_PUSH(ctx, array, ...)                                                                   \
    (ag_has_room(ctx, &(array).at, (array).count + 1, sizeof *(array).at) &&                       \
     ((array).at[(array).count] = (__VA_ARGS__), ++(array).count))

/* A block. */
typedef struct {
    AG_GROWING(ag_node) node;
    AG_GROWING(double) constant;
    AG_GROWING(ag_term) result;
    int inputs;
    int64_t guards;
} ag_trace;

/* The context owns it. */
ag_trace *ag_trace_new(ag_ctx *ctx, int inputs);

/* Each gives the new term, or after an error any. */
static inline ag_term ag_add_node(ag_ctx *ctx, ag_trace *t, ag_node node) {
    return AG_PUSH(ctx, t->node, node) ? (ag_term)t->node.count - 1 : 0;
}
static inline ag_term ag_add_constant(ag_ctx *ctx, ag_trace *t, double number) {
    return AG_PUSH(ctx, t->constant, number) ? ~(ag_term)(t->constant.count - 1) : 0;
}

/* Whether a term is the result of an operation, and so neither a constant nor an input. */
static inline bool ag_is_computed(const ag_trace *t, ag_term x) {
    return x >= 0 && t->node.at[x].op != AG_DO_READ;
}

uint64_t ag_trace_digest(ag_ctx *ctx, const ag_trace *t);

/* Runs a body on the elements of f64 vectors. The context owns the trace; NULL after an error.
 * `*guessed` tells that the inputs had no values to decide its branches, so it must not be used. */
ag_trace *ag_trace_body(ag_ctx *ctx, ag_traced_body body, ag_list in, int64_t results, void *user,
                        bool *guessed);

#endif
