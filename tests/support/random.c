#include "random.h"

#include "compare.h"

#include <math.h>
#include <stdlib.h>

/* SplitMix64. */
uint64_t random_bits(rng *r) {
    uint64_t z = r->state += RANDOM_INCREMENT;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
}

double random_real(rng *r, double low, double high) {
    return low + (high - low) * ((double)(random_bits(r) >> 11) * 0x1p-53);
}

int64_t random_int(rng *r, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(r) % (uint64_t)(high - low + 1));
}

bool random_chance(rng *r, double probability) { return random_real(r, 0, 1) < probability; }

void random_permutation(rng *r, int64_t *order, int count) {
    for (int i = 0; i < count; i++) {
        int64_t j = random_int(r, 0, i);
        order[i] = j < i ? order[j] : i;
        order[j] = i;
    }
}

ag_tensor *random_tensor(rng *r, ag_ctx *ctx, ag_dtype dtype, ag_ints shape, double low,
                         double high) {
    int64_t count = is_complex(dtype) ? 2 : 1;
    for (int k = 0; k < shape.count; k++) count *= shape.at[k];
    double *numbers = calloc(count + 1, sizeof *numbers);
    if (!numbers) return ag_fail(ctx, "random_tensor: no memory");
    for (int64_t i = 0; i < count; i++) {
        double x = random_real(r, low, high);
        numbers[i] = dtype == AG_I64 ? floor(x) : dtype == AG_BOOL ? x > 0 : x;
    }
    ag_tensor *wide = ag_from(ctx, is_complex(dtype) ? AG_C128 : AG_F64, shape, numbers);
    free(numbers);
    return ag_cast(wide, dtype);
}

ag_tensor *random_like(rng *r, ag_tensor *x) {
    return random_tensor(r, ag_context_of(x), ag_dtype_of(x), ag_shape_of(x), -1, 1);
}

ag_tensor *random_batch(rng *r, ag_tensor *x, int64_t count) {
    ag_ctx *ctx = ag_context_of(x);
    ag_ints shape = ag_shape_of(ag_unsqueeze(x, 0));
    int64_t sizes[AG_MAX_RANK] = {count}, elements = ag_count(x);
    for (int k = 1; k < shape.count; k++) sizes[k] = shape.at[k];
    shape.at = sizes;
    ag_tensor *picks = random_tensor(r, ctx, AG_I64, AG_SHAPE(count * elements), 0, elements);
    ag_tensor *all = ag_reshape(ag_index_select(ag_reshape(x, AG_SHAPE(-1)), picks, 0), shape);
    ag_dtype dtype = ag_dtype_of(x);
    return is_floating(dtype) ? ag_mul(all, random_tensor(r, ctx, dtype, shape, 0.9, 1)) : all;
}

ag_tensor *random_strides(rng *r, ag_tensor *x) {
    static const int64_t steps[] = {1, 1, 1, -1, 2, -2};
    ag_ints shape = ag_shape_of(x);
    int64_t place[AG_MAX_RANK] = {0}, step[AG_MAX_RANK] = {0}, stored[AG_MAX_RANK] = {0};
    random_permutation(r, place, shape.count);
    for (int k = 0; k < shape.count; k++) {
        step[k] = RANDOM_ITEM(r, steps);
        stored[place[k]] = shape.at[k] * llabs(step[k]);
    }
    ag_tensor *view = ag_full(ag_context_of(x), ag_dtype_of(x), (ag_ints){stored, shape.count},
                              is_floating(ag_dtype_of(x)) ? NAN : 1);
    view = ag_permute(view, (ag_ints){place, shape.count});
    for (int k = 0; k < shape.count; k++) {
        view = ag_slice(view, k, 0, INT64_MAX, llabs(step[k]));
        if (step[k] < 0) view = ag_flip(view, k);
    }
    return ag_write(view, x) ? NULL : view;
}
