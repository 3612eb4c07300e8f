#include "step.h"

#include <math.h>
#include <string.h>

static ag_ints ints(const int_list *list) { return (ag_ints){list->at, list->count}; }

static ag_axes axes(const program_step *s) { return (ag_axes){ints(&s->axes), s->keepdims}; }

#define PAIR(list)                                                                                 \
    { (list).at[0], (list).at[1] }

static ag_conv_options conv(const program_step *s) {
    return (ag_conv_options){PAIR(s->stride), PAIR(s->padding), PAIR(s->dilation), s->groups};
}

static ag_pool_options pool(const program_step *s) {
    return (ag_pool_options){PAIR(s->kernel), PAIR(s->stride), PAIR(s->padding)};
}

enum { ANY_COUNT = -1 };

/* OP(name, the number of operands, the arguments of ag_name), over operands x and the step s. */
/* clang-format off */
#define UNARY(name, ...) OP(name, 1, x[0])
#define BINARY(name, ...) OP(name, 2, x[0], x[1])
#define PARAMETRIC(name, ...) OP(name, 1, x[0], s->alpha)
#define REDUCTION(name) OP(name, 1, x[0], axes(s))
#define ALONG_AXIS(name) OP(name, 1, x[0], (int)s->axis)
#define ALL_OPS                                                                                    \
    AG_UNARY_OPS(UNARY) AG_BINARY_OPS(BINARY) AG_COMPARISON_OPS(BINARY)                            \
    AG_PARAMETRIC_OPS(PARAMETRIC)                                                                  \
    UNARY(logical_not, _) UNARY(isnan, _) UNARY(isfinite, _) UNARY(stop_gradient, _)               \
    UNARY(conj, _) UNARY(real, _) UNARY(imag, _) UNARY(copy, _) UNARY(diagonal, _)                 \
    UNARY(diag_embed, _) UNARY(cholesky, _) UNARY(logdet, _)                                       \
    BINARY(logical_and, _) BINARY(logical_or, _) BINARY(complex, _) BINARY(cross_entropy, _)       \
    BINARY(matmul, _) BINARY(solve, _)                                                             \
    REDUCTION(sum) REDUCTION(mean) REDUCTION(prod) REDUCTION(max) REDUCTION(min)                   \
    REDUCTION(logsumexp) REDUCTION(norm)                                                           \
    ALONG_AXIS(cumsum) ALONG_AXIS(softmax) ALONG_AXIS(log_softmax) ALONG_AXIS(squeeze)             \
    ALONG_AXIS(unsqueeze) ALONG_AXIS(flip)                                                         \
    OP(affine, 1, x[0], s->scale, s->shift)                                                        \
    OP(hard_sigmoid, 1, x[0], s->alpha, s->beta)                                                   \
    OP(where, 3, x[0], x[1], x[2])                                                                 \
    OP(clamp, 3, x[0], x[1], x[2])                                                                 \
    OP(masked_fill, 2, x[0], x[1], s->value)                                                       \
    OP(cast, 1, x[0], s->dtype)                                                                    \
    OP(var, 1, x[0], axes(s), s->ddof)                                                             \
    OP(std, 1, x[0], axes(s), s->ddof)                                                             \
    OP(argmax, 1, x[0], (int)s->axis, s->keepdims)                                                 \
    OP(argmin, 1, x[0], (int)s->axis, s->keepdims)                                                 \
    OP(layer_norm, 1, x[0], s->eps)                                                                \
    OP(reshape, 1, x[0], ints(&s->shape))                                                          \
    OP(broadcast_to, 1, x[0], ints(&s->shape))                                                     \
    OP(permute, 1, x[0], ints(&s->axes))                                                           \
    OP(transpose, 1, x[0], (int)s->axis0, (int)s->axis1)                                           \
    OP(narrow, 1, x[0], (int)s->axis, s->start, s->length)                                         \
    OP(slice, 1, x[0], (int)s->axis, s->start, s->stop, s->step)                                   \
    OP(cat, ANY_COUNT, (ag_list){x, s->operand_count}, (int)s->axis)                               \
    OP(stack, ANY_COUNT, (ag_list){x, s->operand_count}, (int)s->axis)                             \
    OP(roll, 1, x[0], (int64_t)s->shift, (int)s->axis)                                             \
    OP(pad, 1, x[0], (int)s->axis, s->before, s->after)                                            \
    OP(tril, 1, x[0], s->k)                                                                        \
    OP(triu, 1, x[0], s->k)                                                                        \
    OP(gather, 2, x[0], x[1], (int)s->axis)                                                        \
    OP(index_select, 2, x[0], x[1], (int)s->axis)                                                  \
    OP(scatter_add, 3, x[0], x[1], x[2], (int)s->axis)                                             \
    OP(index_add, 3, x[0], x[1], x[2], (int)s->axis)                                               \
    OP(conv2d, 2, x[0], x[1], conv(s))                                                             \
    OP(conv_transpose2d, 2, x[0], x[1], conv(s))                                                   \
    OP(max_pool2d, 1, x[0], pool(s))                                                               \
    OP(avg_pool2d, 1, x[0], pool(s))                                                               \
    OP(solve_triangular, 2, x[0], x[1], s->lower)
/* clang-format on */

#define OP(name, operands, ...)                                                                    \
    static void run_##name(const program_step *s, ag_tensor **x, ag_tensor **y) {                  \
        (void)s;                                                                                   \
        *y = (ag_##name)(__VA_ARGS__);                                                             \
    }
ALL_OPS
#undef OP

static void run_sincos(const program_step *s, ag_tensor **x, ag_tensor **y) {
    (void)s;
    ag_sincos(x[0], &y[0], &y[1]);
}

#define OP(name, operands, ...) {#name, operands, 1, run_##name},
static const struct op_entry {
    const char *name;
    int operands, results;
    void (*run)(const program_step *s, ag_tensor **x, ag_tensor **y);
} ops[] = {{"sincos", 1, 2, run_sincos}, ALL_OPS};
#undef OP

bool read_real(json_object *json, double *real) {
    *real = json_object_get_double(json);
    if (!json_object_is_type(json, json_type_string))
        return json && !json_object_is_type(json, json_type_array) &&
               !json_object_is_type(json, json_type_object);
    const char *text = json_object_get_string(json);
    *real = strcmp(text, "inf") == 0 ? INFINITY : strcmp(text, "-inf") == 0 ? -INFINITY : NAN;
    return isinf(*real) || strcmp(text, "nan") == 0;
}

static bool read_integer(json_object *json, int64_t *integer) {
    *integer = json_object_get_int64(json);
    return json_object_is_type(json, json_type_int) || json_object_is_type(json, json_type_boolean);
}

bool read_int_list(json_object *json, int_list *list) {
    if (!json_object_is_type(json, json_type_array) || json_object_array_length(json) > MAX_LIST)
        return false;
    list->count = (int)json_object_array_length(json);
    for (int k = 0; k < list->count; k++)
        if (!read_integer(json_object_array_get_idx(json, k), &list->at[k])) return false;
    return true;
}

bool read_dtype(json_object *json, ag_dtype *dtype) {
    for (*dtype = AG_BOOL; json && *dtype <= AG_C128; ++*dtype)
        if (strcmp(json_object_get_string(json), dtype_name(*dtype)) == 0) return true;
    return false;
}

static bool read_attribute(program_step *step, const char *key, json_object *json) {
#define READ(name)                                                                                 \
    if (strcmp(key, #name) == 0)                                                                   \
        return _Generic(&step->name, int64_t *: read_integer, double *: read_real,                 \
                        int_list *: read_int_list)(json, &step->name);
    INTEGER_ATTRIBUTES(READ)
    REAL_ATTRIBUTES(READ)
    LIST_ATTRIBUTES(READ)
#undef READ
    return strcmp(key, "dtype") == 0 && read_dtype(json, &step->dtype);
}

static bool read_operands(program_step *step, json_object *args) {
    if (!json_object_is_type(args, json_type_array)) return false;
    int count = (int)json_object_array_length(args), wanted = step->entry->operands;
    if (count < 1 || count > MAX_OPERANDS || (wanted != ANY_COUNT && count != wanted)) return false;
    step->operand_count = count;
    for (int k = 0; k < count; k++) {
        json_object *arg = json_object_array_get_idx(args, k);
        bool is_register = json_object_is_type(arg, json_type_int);
        step->operands[k] = is_register ? json_object_get_int(arg) : NUMBER_OPERAND;
        if (is_register ? step->operands[k] < 0
                        : !read_real(json_object_object_get(arg, "number"), &step->numbers[k]))
            return false;
    }
    return true;
}

phrase step_read(program_step *step, json_object *json) {
    *step = (program_step){.axes.count = -1};
    const char *op = json_object_get_string(json_object_object_get(json, "op"));
    if (!op) return say("a step has no op");
    for (size_t k = 0; k < sizeof ops / sizeof *ops; k++)
        if (strcmp(op, ops[k].name) == 0) step->entry = &ops[k];
    if (!step->entry) return say("unknown op \"%s\"", op);
    step->op = step->entry->name;
    if (!read_operands(step, json_object_object_get(json, "args")))
        return say("%s has bad operands", op);
    json_object_object_foreach(json, key, value) {
        if (strcmp(key, "op") == 0 || strcmp(key, "args") == 0) continue;
        if (!read_attribute(step, key, value)) return say("%s has a bad attribute \"%s\"", op, key);
        size_t used = strlen(step->attribute_text);
        snprintf(step->attribute_text + used, sizeof step->attribute_text - used, " %s=%s", key,
                 json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN));
    }
    return (phrase){""};
}

phrase step_parse(program_step *step, const char *json) {
    json_object *parsed = json_tokener_parse(json);
    phrase problem = parsed ? step_read(step, parsed) : say("not JSON: %s", json);
    json_object_put(parsed);
    return problem;
}

int step_results(const program_step *step) { return step->entry->results; }

void step_run(const program_step *step, ag_ctx *ctx, ag_tensor *const *registers,
              ag_tensor **results) {
    ag_tensor *x[MAX_OPERANDS];
    for (int k = 0; k < step->operand_count; k++)
        x[k] = step->operands[k] == NUMBER_OPERAND ? ag_number(ctx, step->numbers[k])
                                                   : registers[step->operands[k]];
    step->entry->run(step, x, results);
}
