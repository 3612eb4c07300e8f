/* Implements typed_code.h: joins and splits tensors by ops, and arrays around each callback. */
#include "control/typed_code.h"

#include "ops/rules.h"
#include "ops/view_ops.h"

#include <string.h>

#define MOST_ARRAYS (1 << 20)

static ag_type type_of(const ag_kept_type *kept) {
    return (ag_type){kept->dtype, kept->rank, kept->shape};
}

/* The places that an array takes in its vector. */
static int64_t length_of(ag_type type) { return ag_elements(type) << ag_is_complex(type.dtype); }

/* Whether its vector holds an array as the user's code wants it. */
static bool is_wide(ag_dtype dtype) { return dtype != AG_BOOL && ag_wide_dtype(dtype) == dtype; }

static int64_t list_bytes(int arrays) {
    return ag_round_up(arrays * (int64_t)sizeof(void *), AG_ALIGNMENT);
}

static int64_t converted_bytes(ag_type type) {
    return is_wide(type.dtype) ? 0 : ag_round_up(ag_bytes_of(type), AG_ALIGNMENT);
}

static bool check_types(ag_ctx *ctx, const char *name, ag_array_types list) {
    if (list.count < 1 || !list.at)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "extern", AG_EMPTY, "`%s` lists no array", name);
    int64_t total = 0;
    for (int k = 0; k < list.count; k++) {
        ag_type type = {list.at[k].dtype, list.at[k].shape.count, list.at[k].shape.at};
        if (!ag_check_type(ctx, "extern", AG_EMPTY, type)) return false;
        if ((total += length_of(type)) > AG_MAX_ELEMENTS || k == MOST_ARRAYS)
            return ag_error(ctx, AG_ERROR_LIMIT, "extern", AG_EMPTY,
                            "`%s` is past the limit of 2^20 arrays or 2^56 numbers", name);
    }
    return true;
}

bool ag_check_typed_callbacks(ag_ctx *ctx, const ag_typed_callbacks *given) {
    return check_types(ctx, "takes", given->takes) && check_types(ctx, "gives", given->gives);
}

static ag_typed_side keep_types(ag_array_types list, ag_kept_type *kept) {
    ag_typed_side side = {.arrays = list.count, .spare_bytes = list_bytes(list.count)};
    for (int k = 0; k < list.count; k++) {
        kept[k] = (ag_kept_type){.dtype = list.at[k].dtype, .rank = list.at[k].shape.count};
        for (int d = 0; d < kept[k].rank; d++) kept[k].shape[d] = list.at[k].shape.at[d];
        ag_type type = type_of(&kept[k]);
        *(ag_is_floating(type.dtype) ? &side.reals : &side.integers) += length_of(type);
        side.spare_bytes += converted_bytes(type);
    }
    return side;
}

/* The arrays of one side, as they lie in its two vectors. A derivative has no integers. */
typedef struct {
    const ag_kept_type *type;
    int count;
    double *reals;
    int64_t *integers;
} arrays;

static arrays like_inputs(const ag_typed_run *run, const double *reals, const int64_t *integers) {
    return (arrays){run->type, run->typed->takes.arrays, (double *)reals, (int64_t *)integers};
}

static arrays like_results(const ag_typed_run *run, const double *reals, int64_t *integers) {
    return (arrays){run->type + run->typed->takes.arrays, run->typed->gives.arrays, (double *)reals,
                    integers};
}

/* Moves past the next array, and gives its place in its vector, or NULL. */
static void *next_place(arrays *rest, ag_type type) {
    if (ag_is_floating(type.dtype)) return (rest->reals += length_of(type)) - length_of(type);
    return rest->integers ? (rest->integers += length_of(type)) - length_of(type) : NULL;
}

/* Lists the arrays for a callback, in the run's spare memory. Those to be `read` are converted. */
static void **lay_out(ag_typed_run *run, arrays all, bool read) {
    void **list = (void **)run->spare;
    run->spare += list_bytes(all.count);
    for (int k = 0; k < all.count; k++) {
        ag_type type = type_of(&all.type[k]);
        const void *place = list[k] = next_place(&all, type);
        if (!place || is_wide(type.dtype)) continue;
        list[k] = run->spare;
        run->spare += converted_bytes(type);
        for (int64_t i = 0, length = read ? length_of(type) : 0; i < length; i++)
            if (type.dtype == AG_BOOL)
                ((bool *)list[k])[i] = ((const int64_t *)place)[i];
            else
                ((float *)list[k])[i] = (float)((const double *)place)[i];
    }
    return list;
}

static const void *const *to_read(ag_typed_run *run, arrays all) {
    return (const void *const *)lay_out(run, all, true);
}

static const void *const *inputs(ag_typed_run *run, const double *x) {
    return to_read(run, like_inputs(run, x, run->given_integers));
}

/* Takes what a callback has written into the vectors, if its `status` is success. Returns that. */
static int collect(arrays all, void *const *list, int status) {
    for (int k = 0; k < all.count && !status; k++) {
        ag_type type = type_of(&all.type[k]);
        void *place = next_place(&all, type);
        if (!place || is_wide(type.dtype)) continue;
        for (int64_t i = 0, length = length_of(type); i < length; i++)
            if (type.dtype == AG_BOOL)
                ((int64_t *)place)[i] = ((const char *)list[k])[i] != 0;
            else
                ((double *)place)[i] = ((const float *)list[k])[i];
    }
    return status;
}

static int value(const double *x, double *y, void *typed_run) {
    ag_typed_run *run = typed_run;
    arrays results = like_results(run, y, run->found_integers);
    void **out = lay_out(run, results, false);
    return collect(results, out, run->typed->code.value(inputs(run, x), out, run->user));
}

static int value_and_jacobian(const double *x, double *y, double *rows, void *typed_run) {
    ag_typed_run *run = typed_run;
    arrays results = like_results(run, y, run->found_integers);
    void **out = lay_out(run, results, false);
    return collect(results, out,
                   run->typed->code.value_and_jacobian(inputs(run, x), out, rows, run->user));
}

static int jvp(const double *x, const double *v, double *product, void *typed_run) {
    ag_typed_run *run = typed_run;
    arrays products = like_results(run, product, NULL);
    void **out = lay_out(run, products, false);
    const void *const *tangents = to_read(run, like_inputs(run, v, NULL));
    return collect(products, out, run->typed->code.jvp(inputs(run, x), tangents, out, run->user));
}

static int vjp(const double *x, const double *w, double *product, void *typed_run) {
    ag_typed_run *run = typed_run;
    arrays products = like_inputs(run, product, NULL);
    void **out = lay_out(run, products, false);
    const void *const *weights = to_read(run, like_results(run, w, NULL));
    return collect(products, out, run->typed->code.vjp(inputs(run, x), weights, out, run->user));
}

static int hvp(const double *x, const double *w, const double *v, double *product,
               void *typed_run) {
    ag_typed_run *run = typed_run;
    arrays products = like_inputs(run, product, NULL);
    void **out = lay_out(run, products, false);
    const void *const *weights = to_read(run, like_results(run, w, NULL));
    const void *const *tangents = to_read(run, like_inputs(run, v, NULL));
    return collect(products, out,
                   run->typed->code.hvp(inputs(run, x), weights, tangents, out, run->user));
}

ag_extern_callbacks ag_adapt_typed_code(const ag_typed_callbacks *given, ag_typed_code *typed,
                                        ag_kept_type *type) {
    *typed = (ag_typed_code){*given, keep_types(given->takes, type),
                             keep_types(given->gives, type + given->takes.count)};
    typed->code.takes = typed->code.gives = (ag_array_types){0};
    return (ag_extern_callbacks){.value = given->value ? value : NULL,
                                 .jvp = given->jvp ? jvp : NULL,
                                 .vjp = given->vjp ? vjp : NULL,
                                 .hvp = given->hvp ? hvp : NULL,
                                 .value_and_jacobian =
                                     given->value_and_jacobian ? value_and_jacobian : NULL};
}

/* Bools, integers, reals and complex numbers, each of which the later ones can hold. */
static int kind_of(ag_dtype dtype) {
    return (dtype > AG_BOOL) + ag_is_floating(dtype) + ag_is_complex(dtype);
}

static ag_tensor *as_vector(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(ag_count(x))); }

/* The part of its vector that `x` is, when it is taken for a `dtype`. */
static ag_tensor *flattened(ag_tensor *x, ag_dtype dtype) {
    x = ag_convert(as_vector(x), dtype == AG_BOOL ? AG_I64 : ag_wide_dtype(dtype));
    return ag_is_complex(dtype) ? as_vector(ag_stack(AG_LIST(ag_real(x), ag_imag(x)), 1)) : x;
}

void ag_join_typed_inputs(const ag_step *step, const ag_typed_code *typed, const ag_kept_type *type,
                          ag_tensor *joined[2]) {
    ag_list in = step->in;
    if (in.count != typed->takes.arrays)
        ag_step_error(step, AG_ERROR_ARGUMENT, in, "it takes %d tensors, not %d",
                      typed->takes.arrays, in.count);
    for (int k = 0; k < in.count && !step->ctx->status; k++) {
        ag_type wanted = type_of(&type[k]);
        bool converts = kind_of(in.at[k]->dtype) <= kind_of(wanted.dtype);
        if (!converts || !ag_same_shape(in.at[k]->type, wanted))
            ag_step_error(step, converts ? AG_ERROR_SHAPE : AG_ERROR_TYPE, AG_LIST(in.at[k]),
                          "input %d must be %s", k, ag_type_text(wanted).text);
    }
    ag_tensor **part = ag_extended_list(step->ctx, in, 0);
    for (int integers = 0; integers < 2 && !step->ctx->status; integers++) {
        int parts = 0;
        for (int k = 0; k < in.count; k++)
            if (ag_is_floating(type[k].dtype) != integers && in.at[k]->count)
                part[parts++] = flattened(in.at[k], type[k].dtype);
        if (step->ctx->status) return;
        if (parts) joined[integers] = parts == 1 ? part[0] : ag_joined((ag_list){part, parts}, 0);
    }
    if (!typed->takes.reals) joined[0] = ag_zeros(step->ctx, AG_F64, AG_SHAPE(0));
}

void ag_split_typed_results(const ag_typed_code *typed, const ag_kept_type *type,
                            ag_tensor *const joined[2], ag_tensor **out) {
    int64_t used[2] = {0};
    for (int k = 0; k < typed->gives.arrays; k++) {
        ag_type result = type_of(&type[typed->takes.arrays + k]);
        bool integers = !ag_is_floating(result.dtype) && length_of(result);
        int64_t start = used[integers], end = used[integers] += length_of(result);
        ag_tensor *all = joined[integers];
        ag_tensor *part =
            ag_is_complex(result.dtype)
                ? ag_complex(ag_slice(all, 0, start, end, 2), ag_slice(all, 0, start + 1, end, 2))
                : ag_slice(all, 0, start, end, 1);
        out[k] = ag_reshaped(ag_convert(part, result.dtype), result);
    }
}
