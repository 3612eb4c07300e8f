/* The memory and the digest of a trace, and what its operations do. */
#include "trace/trace.h"

#include "core/key.h"
#include "ops/rules.h"

static void release_arrays(ag_ctx *ctx, void *block) {
    ag_trace *t = block;
    ag_release(ctx, t->node.at);
    ag_release(ctx, t->constant.at);
    ag_release(ctx, t->result.at);
}

ag_trace *ag_trace_new(ag_ctx *ctx, int inputs) {
    ag_trace *t = ag_own(ctx, ag_block_zeroed(ctx, sizeof *t, release_arrays));
    if (t) t->inputs = inputs;
    return t;
}

static int64_t digest_of_bytes(ag_ctx *ctx, void *data, int64_t count, size_t size) {
    int64_t bytes = count * (int64_t)size, stride = 1;
    return (int64_t)ag_array_digest(ctx, &(ag_array){.type = {AG_BOOL, 1, &bytes}, &stride, data});
}

uint64_t ag_trace_digest(ag_ctx *ctx, const ag_trace *t) {
    return ag_hash_words(
        (uint64_t)t->inputs,
        AG_INTS(digest_of_bytes(ctx, t->node.at, t->node.count, sizeof(ag_node)),
                digest_of_bytes(ctx, t->constant.at, t->constant.count, sizeof(double)),
                digest_of_bytes(ctx, t->result.at, t->result.count, sizeof(ag_term))));
}

#define ON_NUMBERS(name, ...)                                                                      \
    static double on_numbers_##name(const double *x) { return ag_double_##name(__VA_ARGS__); }
#define ON_ONE_NUMBER(name, ...) ON_NUMBERS(name, x[0])
#define ON_TWO_NUMBERS(name, ...) ON_NUMBERS(name, x[0], x[1])

/* A mask is a tensor of bools, which arithmetic would treat as such. */
static ag_tensor *real(ag_tensor *x) { return ag_convert(x, AG_F64); }

#define ON_TENSORS(name, ...)                                                                      \
    static ag_tensor *on_tensors_##name(ag_tensor *const *x) { return __VA_ARGS__; }
#define ON_ONE_TENSOR(name, ...) ON_TENSORS(name, (ag_##name)(real(x[0])))
#define ON_TWO_TENSORS(name, ...) ON_TENSORS(name, (ag_##name)(real(x[0]), real(x[1])))
#define WITH_PARAMETER(name, ...) ON_TENSORS(name, ag_binary(AG_RULE_##name, real(x[0]), x[1]))
#define TEST_OF_ONE(name, ...) ON_TENSORS(name, (ag_##name)(x[0]))
#define TEST_OF_TWO(name, ...) ON_TENSORS(name, (ag_##name)(x[0], x[1]))
#define ENTRY(name, ...) [AG_DO_##name] = {on_numbers_##name, on_tensors_##name},

/* clang-format off */
AG_OPERATIONS_OF_ONE(ON_ONE_NUMBER) AG_OPERATIONS_OF_TWO(ON_TWO_NUMBERS)
ON_NUMBERS(betainc, x[0], x[1], x[2]) ON_NUMBERS(where, x[0] != 0, x[1], x[2])

AG_ARITHMETIC_OF_ONE(ON_ONE_TENSOR) AG_ARITHMETIC_OF_TWO(ON_TWO_TENSORS)
AG_PARAMETRIC_OPS(WITH_PARAMETER) AG_UNARY_TESTS_(TEST_OF_ONE) AG_BINARY_TESTS_(TEST_OF_TWO)
ON_TENSORS(betainc, (ag_betainc)(real(x[0]), real(x[1]), real(x[2])))
ON_TENSORS(where, (ag_where)(x[0], real(x[1]), real(x[2])))

const ag_operation_info ag_operations[] = {
    AG_OPERATIONS_OF_ONE(ENTRY) AG_OPERATIONS_OF_TWO(ENTRY) ENTRY(betainc, ) ENTRY(where, )};
/* clang-format on */
