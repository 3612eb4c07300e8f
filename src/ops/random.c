/* Seeded random numbers. Element k is a hash of the seed, a stream and k, so that the numbers
 * depend on neither threads nor order. The attribute is the stream. */
#include "kernels/parallel.h"
#include "ops/fused.h"
#include "ops/in_c/in_c.h"

#include <math.h>

#define GOLDEN 0x9E3779B97F4A7C15U

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

typedef struct {
    uint64_t key;
    double *out;
} draws;

static void draw_range(const void *argument, int64_t begin, int64_t end, int thread) {
    const draws *job = argument;
    (void)thread;
    for (int64_t k = begin; k < end; k++)
        job->out[k] = (double)(int64_t)(mix(job->key + (uint64_t)k * GOLDEN) >> 11) * 0x1p-53;
}

/* Under vmap there are several seeds, each with its own run of the result. */
static bool run(const ag_frame *frame) {
    const ag_array *seeds = frame->in;
    int64_t count = ag_elements(seeds->type), each = ag_elements(frame->out->type) / count;
    for (int64_t s = 0; s < count; s++) {
        uint64_t seed = ((const uint64_t *)seeds->data)[ag_item_offset(seeds, seeds->rank, s)];
        draws job = {mix(mix(seed) + 1 + (uint64_t)frame->attr.at[0]),
                     (double *)frame->out->data + s * each};
        ag_parallel_for(each, ag_threads_for(4 * each), draw_range, &job);
    }
    return true;
}

static ag_tensor *unit_draws(ag_tensor *seed, ag_ints shape, int64_t stream) {
    static const ag_op op = {
        .name = "uniform", .run = run, .write_c = ag_uniform_in_c, .batch = ag_batch_leading};
    return ag_apply(&op, AG_LIST(seed), (ag_type){AG_F64, shape.count, shape.at}, AG_INTS(stream));
}

static bool is_seed(const char *op, ag_tensor *seed) {
    return (seed->dtype == AG_I64 && !seed->rank) ||
           ag_error(seed->ctx, AG_ERROR_TYPE, op, AG_LIST(seed), "the seed must be an i64 scalar");
}

/* Draws hash their seed, so the branches need only differ from each other and from small numbers.
 */
ag_tensor *ag_split_seed(ag_tensor *seed, int64_t branch) {
    AG_HOLD_FOR_OP(seed);
    ag_ctx *ctx = ag_enter("split_seed", AG_LIST(seed));
    if (!ctx || !is_seed("split_seed", seed)) return NULL;
    size_t height = ctx->height;
    ag_tensor *spread = ag_mul(seed, ag_integer(ctx, (int64_t)GOLDEN));
    ag_tensor *offset = ag_integer(ctx, (int64_t)mix((uint64_t)branch + GOLDEN));
    return ag_unwind_to(ctx, height, ag_add(spread, offset));
}

static bool begin(const char *op, ag_tensor *seed, ag_dtype dtype, ag_ints shape) {
    ag_list operands = AG_LIST(seed);
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || !ag_check_type(ctx, op, operands, (ag_type){dtype, shape.count, shape.at}))
        return false;
    if (!is_seed(op, seed)) return false;
    if (!ag_is_real_float(dtype))
        return ag_error(ctx, AG_ERROR_TYPE, op, operands, "it draws f32 or f64, not %s",
                        ag_dtype_name(dtype));
    if (ag_would_be_frozen(seed))
        return ag_error(ctx, AG_ERROR_STATE, op, operands,
                        "a plan would freeze this draw; make the seed an input");
    return true;
}

/* A formula's operands are the scale, the shift and its own; its attribute is the dtype. */
static ag_tensor *scaled(ag_tensor *standard, ag_list in, ag_ints attr) {
    return ag_convert(ag_add(ag_mul(standard, in.at[0]), in.at[1]), (ag_dtype)attr.at[0]);
}

static ag_tensor *uniform_formula(ag_list in, ag_ints attr) {
    return ag_minimum(scaled(in.at[2], in, attr), in.at[3]);
}

ag_tensor *ag_uniform(ag_tensor *seed, ag_dtype dtype, ag_ints shape, double low, double high) {
    AG_HOLD_FOR_OP(seed);
    if (!begin("uniform", seed, dtype, shape)) return NULL;
    if (!(low < high) || !isfinite(high - low))
        return ag_error(seed->ctx, AG_ERROR_ARGUMENT, "uniform", AG_EMPTY,
                        "the range must be finite, with low below high");
    /* Rounding can reach the upper bound. */
    double below =
        dtype == AG_F32 ? nextafterf((float)high, -INFINITY) : nextafter(high, -INFINITY);
    ag_ctx *ctx = seed->ctx;
    size_t height = ctx->height;
    ag_list in = AG_LIST(ag_number(ctx, high - low), ag_number(ctx, low),
                         unit_draws(seed, shape, 0), ag_number(ctx, below));
    return ag_unwind_to(ctx, height, ag_fused(uniform_formula, in, AG_INTS(dtype)));
}

/* The Box-Muller transform. */
static ag_tensor *normal_formula(ag_list in, ag_ints attr) {
    ag_tensor *radius = ag_sqrt(ag_mul(-2, ag_log(ag_sub(1, in.at[2]))));
    return scaled(ag_mul(radius, ag_cos(ag_mul(2 * M_PI, in.at[3]))), in, attr);
}

ag_tensor *ag_normal(ag_tensor *seed, ag_dtype dtype, ag_ints shape, double mean,
                     double deviation) {
    AG_HOLD_FOR_OP(seed);
    if (!begin("normal", seed, dtype, shape)) return NULL;
    ag_ctx *ctx = seed->ctx;
    size_t height = ctx->height;
    ag_list in = AG_LIST(ag_number(ctx, deviation), ag_number(ctx, mean),
                         unit_draws(seed, shape, 1), unit_draws(seed, shape, 2));
    return ag_unwind_to(ctx, height, ag_fused(normal_formula, in, AG_INTS(dtype)));
}
