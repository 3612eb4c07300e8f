/* What the elementwise ops share: broadcasting, batching, and results that go into a target. */
#ifndef AG_OPS_ELEMENTWISE_H
#define AG_OPS_ELEMENTWISE_H

#include "ops/fused.h"

#define AG_LIGHT false
#define AG_HEAVY true

/* A public elementwise op, from its checks to its result. */
typedef struct {
    const char *name;
    ag_ctx *ctx;
    ag_list given;
    ag_tensor *in[3];  /* the operands, which the op may convert */
    ag_tensor *target; /* from ag_into, or NULL */
    ag_type type;      /* the broadcast shape; the op sets the dtype */
    int64_t shape[AG_RANK_CAPACITY];
} ag_mapping;

/* Checks up to three operands, and that they broadcast. */
bool ag_mapping_begin(ag_mapping *m, const char *name, ag_list operands);

/* Converts the operands from `first` on to `dtype`. */
void ag_mapping_convert(ag_mapping *m, int first, ag_dtype dtype);

/* Both end the op: by applying a primitive, and with the result of other ops. */
ag_tensor *ag_mapping_apply(ag_mapping *m, const ag_op *op, ag_dtype dtype);
ag_tensor *ag_mapping_end(ag_mapping *m, ag_tensor *result);

static inline ag_list ag_mapping_operands(const ag_mapping *m) {
    return (ag_list){m->in, m->given.count};
}

void ag_batch_elementwise(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);

/* Derivative `order` of a unary rule, as an op; orders past the compiled ones are expanded. */
ag_tensor *ag_unary(ag_unary_rule rule, int order, ag_tensor *x);

/* The next derivative of a unary step. */
ag_tensor *ag_unary_slope(const ag_step *step);

/* A unary rule, for a formula that keeps `x` away from its pole. That spares a plan the rules of
 * ops/steep.h. The step tells it by having an attribute. */
ag_tensor *ag_off_pole(ag_unary_rule rule, ag_tensor *x);
static inline bool ag_is_off_pole(const ag_step *step) { return step->attr.count > 0; }

/* abs and sign of a complex tensor. */
ag_tensor *ag_complex_abs(ag_list in, ag_ints attr);
ag_tensor *ag_complex_sign(ag_list in, ag_ints attr);

/* The primitives that plans rewrite into one another. */
extern const ag_op ag_unary_ops[AG_UNARY_RULE_COUNT][AG_COMPILED_ORDER + 1];
extern const ag_op ag_binary_ops[AG_BINARY_RULE_COUNT];
extern const ag_op ag_cast_op, ag_where_op, ag_copy_op, ag_real_op, ag_imag_op, ag_complex_op;

#endif
