/* Calls the ops of ops.h, after converting a formula's terms to what each takes. */
#include "formula/formula.h"
#include "formula/ops.h"

#include <string.h>

enum { MOST_PARAMETERS = 6, MOST_RESULTS = 3 };

/* An argument, under each word for what an op takes. */
typedef union {
    ag_ctx *context; /* is not written in a formula */
    ag_tensor *tensor;
    ag_list tensors;
    int64_t integer, integer_or_0;
    int axis;
    double real;
    ag_dtype dtype;
    ag_ints integers;
    const char *text;
    bool flag;
    ag_axes axes;
    ag_conv_options conv_options;
    ag_conv1d_options conv1d_options;
    ag_conv3d_options conv3d_options;
    ag_pool_options pool_options;
} argument;

/* Those from `integer_or_0` on may be left out at the end of a call. */
typedef enum {
    NOTHING,
    TAKES_context,
    TAKES_tensor,
    TAKES_tensors,
    TAKES_integer,
    TAKES_axis,
    TAKES_real,
    TAKES_dtype,
    TAKES_integers,
    TAKES_text,
    TAKES_pool_options,
    TAKES_integer_or_0,
    TAKES_flag,
    TAKES_axes,
    TAKES_conv_options,
    TAKES_conv1d_options,
    TAKES_conv3d_options,
} parameter;

/* The arguments stand in reverse order from a[1] on, as AG_EACH_ counts them. */
typedef void caller(const argument *a, ag_tensor **out);

#define ARGUMENT(unused, k, word) , a[k].word
#define ARGUMENTS(...) AG_EACH_IN_LIST_(ARGUMENT, ~, __VA_ARGS__)
#define PLACES_2 &out[0], &out[1]
#define PLACES_3 PLACES_2, &out[2]
#define CALLER(name, ...)                                                                          \
    static void call_##name(const argument *a, ag_tensor **out) {                                  \
        out[0] = (ag_##name)(ARGUMENTS(__VA_ARGS__));                                              \
    }
#define CALLER_FOR_SEVERAL(name, results, ...)                                                     \
    static void call_##name(const argument *a, ag_tensor **out) {                                  \
        (ag_##name)(ARGUMENTS(__VA_ARGS__), PLACES_##results);                                     \
    }
AG_TENSOR_OPS(CALLER, CALLER_FOR_SEVERAL)

typedef struct {
    const char *name, *usage;
    caller *call;
    int results;
    parameter takes[MOST_PARAMETERS + 1];
} tensor_op;

#define PARAMETER(unused, k, word) TAKES_##word,
#define ENTRY(name, ...)                                                                           \
    {#name, #__VA_ARGS__, call_##name, 1, {AG_EACH_(PARAMETER, ~, __VA_ARGS__)}},
#define ENTRY_FOR_SEVERAL(name, results, ...)                                                      \
    {#name, #__VA_ARGS__, call_##name, results, {AG_EACH_(PARAMETER, ~, __VA_ARGS__)}},
static const tensor_op ops[] = {AG_TENSOR_OPS(ENTRY, ENTRY_FOR_SEVERAL)};

/* One argument on its way, with the words for it in an error. */
typedef struct {
    ag_reading *r;
    const char *place;
    char role[12];
} conversion;

/* A lone term is a list of one. */
static const ag_term *items_of(const ag_term *x, int *count) {
    bool listed = x->kind == AG_LIST_TERM || x->kind == AG_KEPT_AXES_TERM;
    *count = listed ? x->count : 1;
    return listed ? x->item : x;
}

static int64_t as_integer(const conversion *c, const ag_term *x) {
    return ag_as_integer(c->r, c->place, c->role, x);
}

/* An int that is as far out of range as the integer, if that does not fit. */
static int as_int(const conversion *c, const ag_term *x) {
    return (int)ag_min64(ag_max64(as_integer(c, x), INT32_MIN), INT32_MAX);
}

static ag_ints as_integers(const conversion *c, const ag_term *x) {
    int count;
    const ag_term *item = items_of(x, &count);
    int64_t *integer = ag_scratch(c->r->ctx, sizeof *integer * (size_t)count);
    for (int k = 0; integer && k < count; k++) integer[k] = as_integer(c, &item[k]);
    return (ag_ints){integer, count};
}

static ag_list as_tensors(const conversion *c, const ag_term *x) {
    int count;
    const ag_term *item = items_of(x, &count);
    ag_tensor **tensor = ag_extended_list(c->r->ctx, AG_EMPTY, count);
    for (int k = 0; tensor && k < count; k++) tensor[k] = ag_as_tensor(c->r, c->place, &item[k]);
    if (!count) ag_fail_at(c->r, c->place, AG_ERROR_ARGUMENT, "%s lists no tensor", c->role);
    return (ag_list){tensor, count};
}

static const char *as_text(const conversion *c, const ag_term *x) {
    if (x->kind != AG_TEXT_TERM) {
        ag_fail_at(c->r, c->place, AG_ERROR_TYPE, "%s must be a text in quotes", c->role);
        return NULL;
    }
    char *text = ag_scratch(c->r->ctx, x->text.length + 1);
    return text ? memcpy(text, x->text.at, x->text.length) : NULL;
}

/* Options are their fields in order: three with a number for each of `axes`, for which one number
 * may stand, and then the count of groups, if there is a place for it. */
static void as_options(const conversion *c, const ag_term *x, int axes, int64_t *const field[4]) {
    int count;
    const ag_term *item = items_of(x, &count);
    bool fits = count <= (field[3] ? 4 : 3);
    for (int k = 0; fits && k < count; k++) {
        int given, wanted = k < 3 ? axes : 1;
        const ag_term *number = items_of(&item[k], &given);
        fits = given == 1 || given == wanted;
        for (int d = 0; fits && d < wanted; d++) field[k][d] = as_integer(c, &number[d % given]);
    }
    if (!fits)
        ag_fail_at(c->r, c->place, AG_ERROR_ARGUMENT, "%s has too many or too few numbers",
                   c->role);
}

/* Fills a zeroed argument. */
static void convert(const conversion *c, parameter kind, const ag_term *x, argument *a) {
    ag_conv_options *conv = &a->conv_options;
    ag_conv1d_options *line = &a->conv1d_options;
    ag_conv3d_options *volume = &a->conv3d_options;
    ag_pool_options *pool = &a->pool_options;
    switch (kind) {
    case TAKES_tensor: a->tensor = ag_as_tensor(c->r, c->place, x); break;
    case TAKES_tensors: a->tensors = as_tensors(c, x); break;
    case TAKES_axis: a->axis = as_int(c, x); break;
    case TAKES_dtype: a->dtype = (ag_dtype)as_int(c, x); break;
    case TAKES_flag: a->flag = as_integer(c, x); break;
    case TAKES_integers: a->integers = as_integers(c, x); break;
    case TAKES_text: a->text = as_text(c, x); break;
    case TAKES_real:
        if (!ag_is_c_number(x))
            ag_fail_at(c->r, c->place, AG_ERROR_TYPE, "%s must be a C number", c->role);
        a->real = ag_c_number_of(x);
        break;
    case TAKES_axes:
        a->axes = x->kind == AG_ALL_AXES_TERM
                      ? AG_ALL_AXES
                      : (ag_axes){as_integers(c, x), x->kind == AG_KEPT_AXES_TERM};
        break;
    case TAKES_conv_options:
        as_options(c, x, 2,
                   (int64_t *[]){conv->stride, conv->padding, conv->dilation, &conv->groups});
        break;
    case TAKES_conv1d_options:
        as_options(c, x, 1,
                   (int64_t *[]){&line->stride, &line->padding, &line->dilation, &line->groups});
        break;
    case TAKES_conv3d_options:
        as_options(
            c, x, 3,
            (int64_t *[]){volume->stride, volume->padding, volume->dilation, &volume->groups});
        break;
    case TAKES_pool_options:
        as_options(c, x, 2, (int64_t *[]){pool->kernel, pool->stride, pool->padding, NULL});
        break;
    default: a->integer = as_integer(c, x);
    }
}

/* What a C programmer may have meant by max and min. */
static const char *elementwise_twin(const tensor_op *op) {
    return op->call == call_max   ? "; for the greater of two, write maximum"
           : op->call == call_min ? "; for the lesser of two, write minimum"
                                  : "";
}

static ag_term call(ag_reading *r, const char *place, const tensor_op *op, const ag_term *in,
                    int count) {
    int hidden = op->takes[0] == TAKES_context, parameters = 0, least = 0;
    for (; op->takes[parameters]; parameters++)
        if (op->takes[parameters] < TAKES_integer_or_0) least = parameters + 1;
    if (count < least - hidden || count > parameters - hidden)
        return ag_fail_at(r, place, AG_ERROR_ARGUMENT, "%s takes (%s)", op->name,
                          op->usage + (hidden ? strlen("context, ") : 0));
    if (r->skipping) return ag_real_term(NAN);
    if (!r->ctx || (*elementwise_twin(op) && count == 2 && in[1].kind == AG_TENSOR_TERM))
        return ag_fail_at(r, place, AG_ERROR_TYPE, "%s takes (%s)%s", op->name, op->usage,
                          elementwise_twin(op));

    argument a[MOST_PARAMETERS + 1];
    memset(a, 0, sizeof a);
    if (hidden) a[parameters].context = r->ctx;
    for (int k = hidden; k < parameters && !r->ctx->status; k++) {
        conversion c = {r, place, "argument 0"};
        c.role[strlen(c.role) - 1] += (char)(k - hidden + 1);
        if (k - hidden < count)
            convert(&c, op->takes[k], &in[k - hidden], &a[parameters - k]);
        else if (op->takes[k] == TAKES_axes)
            a[parameters - k].axes = AG_ALL_AXES;
    }
    ag_tensor *out[MOST_RESULTS] = {0};
    if (!r->ctx->status) op->call(a, out);
    ag_term result[MOST_RESULTS];
    for (int k = 0; k < MOST_RESULTS; k++) result[k] = ag_result_term(r, place, out[k]);
    return op->results == 1 ? result[0] : ag_list_term(r, place, result, op->results);
}

bool ag_apply_tensor_op(ag_reading *r, ag_words name, const ag_term *in, int count,
                        ag_term *result) {
    for (const tensor_op *op = ops; op < ops + sizeof ops / sizeof *ops; op++) {
        if (!ag_words_are(name, op->name)) continue;
        *result = call(r, name.at, op, in, count);
        return true;
    }
    return false;
}
