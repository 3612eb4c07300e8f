#include "dense.h"

#include <math.h>

ag_tensor *flattened(ag_list parts) {
    tensors flat = joined(parts, AG_EMPTY);
    for (int k = 0; k < flat.count; k++) flat.at[k] = ag_reshape(flat.at[k], AG_SHAPE(-1));
    return ag_cat(list_of(&flat), 0);
}

ag_tensor *dense_jacobian(ag_fn *f, ag_ints wrt, ag_list in) {
    tensors blocks = call_all(ag_jacobian(f, wrt, AG_FORWARD), in), rows = {.count = 0};
    for (int k = 0; k < blocks.count; k++)
        blocks.at[k] =
            ag_reshape(blocks.at[k], AG_SHAPE(-1, ag_count(in.at[wrt.at[k % wrt.count]])));
    for (int k = 0; k < blocks.count; k += wrt.count)
        rows.at[rows.count++] = ag_cat((ag_list){blocks.at + k, wrt.count}, 1);
    return ag_cat(list_of(&rows), 0);
}

static ag_tensor *sum_of_sines(ag_list in, void *user) {
    return ag_sum(ag_sin(ag_eval(user, in)), AG_ALL_AXES);
}

ag_fn *scalar_function(ag_ctx *ctx, program *p) {
    return ag_function(ctx, sum_of_sines, program_function(p));
}

phrase for_random_programs(uint64_t first_seed, int count, phrase (*property)(program *p, rng *r)) {
    phrase first = {""};
    for (int k = 0; k < count && !first.text[0]; k++) {
        ag_ctx *ctx = ag_ctx_new(NULL);
        uint64_t seed = first_seed + (uint64_t)k;
        bool single = k % 5 == 4;
        program_options options = {.dtype = single ? AG_F32 : AG_F64,
                                   .steps = 1 + k % 12,
                                   .elements = k % 20 == 0 ? 150 : 0,
                                   .smooth = single,
                                   .strided = k % 4 == 1};
        program p = random_program(ctx, seed, options);
        phrase why = property(&p, &(rng){~seed});
        if (why.text[0] || ag_status(ctx)) {
            first = say("seed %llu: %s %s", (unsigned long long)seed, why.text, ag_message(ctx));
            program_print(stderr, &p);
        }
        program_free(&p);
        ag_ctx_free(ctx);
    }
    return first;
}

phrase matrix_difference(ag_tensor *got, ag_tensor *expected) {
    double tolerance = ag_dtype_of(expected) == AG_F32 ? 3e-4 : 1e-11;
    return difference(got, expected, 0, tolerance * fmax(1, largest_part(expected)));
}
