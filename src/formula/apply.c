/* Runs a formula's elementwise ops and indices. An op runs on the highest kind among its terms: C
 * numbers, scalars or tensors. */
#include "formula/formula.h"

typedef struct {
    const char *name;
    int operands;
    union {
        ag_tensor *(*unary)(ag_tensor *);
        ag_tensor *(*binary)(ag_tensor *, ag_tensor *);
        ag_tensor *(*ternary)(ag_tensor *, ag_tensor *, ag_tensor *);
    };
    ag_tensor *(*parametric)(ag_tensor *, double);
} rule_entry;

/* clang-format off */
#define UNARY(name, ...) [AG_FORMULA_##name] = {#name, 1, .unary = ag_##name},
#define BINARY(name, ...) [AG_FORMULA_##name] = {#name, 2, .binary = ag_##name},
#define TERNARY(name, ...) [AG_FORMULA_##name] = {#name, 3, .ternary = ag_##name},
#define PARAMETRIC(name, ...) [AG_FORMULA_##name] = {#name, 2, .parametric = ag_##name},
static const rule_entry rules[AG_FORMULA_RULE_COUNT] = {
    AG_UNARY_OPS(UNARY) AG_UNARY_READINGS(UNARY) AG_BINARY_FORMULA_OPS(BINARY)
    AG_BINARY_TESTS_(BINARY) AG_PARAMETRIC_OPS(PARAMETRIC) AG_TERNARY_FORMULA_OPS(TERNARY)
    TERNARY(where, ) TERNARY(clamp, )};
/* clang-format on */

/* Above this, a double no longer holds every integer. */
#define EXACT_INTEGERS 0x1p53

static bool is_idle(const ag_reading *r) { return r->failed || r->skipping; }

static ag_term fail_for_kind(ag_reading *r, const char *place, const ag_term *x) {
    return ag_fail_at(r, place, AG_ERROR_TYPE, "this takes no %s",
                      x->kind == AG_ARRAY_TERM  ? "whole C array: index it"
                      : x->kind == AG_TEXT_TERM ? "text"
                                                : "list");
}

ag_term ag_result_term(ag_reading *r, const char *place, ag_tensor *result) {
    return r->failed || r->ctx->status ? ag_mark_error(r, place) : ag_tensor_term(result);
}

ag_tensor *ag_as_tensor(ag_reading *r, const char *place, const ag_term *x) {
    if (x->kind == AG_TENSOR_TERM) return x->tensor;
    if (x->kind == AG_INTEGER_TERM) return ag_integer(r->ctx, x->integer);
    if (x->kind == AG_REAL_TERM) return ag_number(r->ctx, x->real);
    fail_for_kind(r, place, x);
    return NULL;
}

int64_t ag_as_integer(ag_reading *r, const char *place, const char *role, const ag_term *x) {
    if (x->kind == AG_INTEGER_TERM) return x->integer;
    if (x->kind != AG_REAL_TERM)
        ag_fail_at(r, place, AG_ERROR_TYPE, "%s must be a C integer", role);
    else if (x->real != floor(x->real) || fabs(x->real) > EXACT_INTEGERS)
        ag_fail_at(r, place, AG_ERROR_TYPE, "%s must be a C integer, not %g", role, x->real);
    return r->failed ? 0 : (int64_t)x->real;
}

static ag_any_scalar on_scalars(const ag_scalar_ops *ops, ag_formula_rule rule, const ag_term *in) {
    ag_any_scalar x[3] = {0};
    for (int k = 0; k < rules[rule].operands; k++)
        x[k] = in[k].kind == AG_SCALAR_TERM ? in[k].scalar : ops->constant(ag_c_number_of(&in[k]));
    return ops->apply(rule, x);
}

/* Integers stay so where they would in a tensor, and are exact if they fit. */
static ag_term on_numbers(ag_formula_rule rule, const ag_term *in, bool integers) {
    int64_t a = in[0].integer, b = in[rules[rule].operands > 1].integer, exact;
    if (integers && ((rule == AG_FORMULA_add && !__builtin_add_overflow(a, b, &exact)) ||
                     (rule == AG_FORMULA_sub && !__builtin_sub_overflow(a, b, &exact)) ||
                     (rule == AG_FORMULA_mul && !__builtin_mul_overflow(a, b, &exact)) ||
                     (rule == AG_FORMULA_neg && !__builtin_sub_overflow(0, a, &exact))))
        return ag_integer_term(exact);
    if (integers && rule == AG_FORMULA_fmod && b) return ag_integer_term(b == -1 ? 0 : a % b);
    double y = on_scalars(ag_scalar_ops_for(AG_OF_REAL_), rule, in).value;
    bool closed = rule == AG_FORMULA_abs || rule == AG_FORMULA_square ||
                  rule == AG_FORMULA_maximum || rule == AG_FORMULA_minimum ||
                  rule == AG_FORMULA_clamp || rule == AG_FORMULA_where ||
                  rule == AG_FORMULA_remainder;
    bool whole = integers ? closed || ag_reads_only_values(rule)
                          : ag_reads_only_values(rule) && rule != AG_FORMULA_stop_gradient;
    return whole && fabs(y) <= EXACT_INTEGERS ? ag_integer_term((int64_t)y) : ag_real_term(y);
}

static ag_term on_tensors(ag_reading *r, const char *place, const rule_entry *e,
                          const ag_term *in) {
    ag_tensor *x[3] = {0};
    for (int k = 0; k < (e->parametric ? 1 : e->operands); k++)
        x[k] = ag_as_tensor(r, place, &in[k]);
    if (e->parametric && !ag_is_c_number(&in[1]))
        return ag_fail_at(r, place, AG_ERROR_TYPE, "the parameter of %s must be a C number",
                          e->name);
    return ag_result_term(r, place,
                          e->parametric      ? e->parametric(x[0], ag_c_number_of(&in[1]))
                          : e->operands == 1 ? e->unary(x[0])
                          : e->operands == 2 ? e->binary(x[0], x[1])
                                             : e->ternary(x[0], x[1], x[2]));
}

ag_term ag_apply_rule(ag_reading *r, const char *place, ag_formula_rule rule, const ag_term *in) {
    if (is_idle(r)) return ag_real_term(NAN);
    const ag_term *highest = in;
    for (int k = 1; k < rules[rule].operands; k++)
        if (in[k].kind > highest->kind) highest = &in[k];
    switch (highest->kind) {
    case AG_INTEGER_TERM:
    case AG_REAL_TERM: return on_numbers(rule, in, highest->kind == AG_INTEGER_TERM);
    case AG_SCALAR_TERM: return (ag_term){AG_SCALAR_TERM, .scalar = on_scalars(r->ops, rule, in)};
    case AG_TENSOR_TERM: return on_tensors(r, place, &rules[rule], in);
    default: return fail_for_kind(r, place, highest);
    }
}

static ag_term fail_for_name(ag_reading *r, ag_words name) {
    static const char *const of_math_h[][2] = {
        {"fabs", "abs"}, {"fmax", "maximum"}, {"fmin", "minimum"}, {"rint", "round"}};
    for (size_t k = 0; k < sizeof of_math_h / sizeof *of_math_h; k++)
        if (ag_words_are(name, of_math_h[k][0]))
            return ag_fail_at(r, name.at, AG_ERROR_ARGUMENT, "there is no op `%s`: write %s",
                              of_math_h[k][0], of_math_h[k][1]);
    bool prefixed = name.length > 3 && !__builtin_strncmp(name.at, "ag_", 3);
    return ag_fail_at(r, name.at, AG_ERROR_ARGUMENT, "there is no op `%.*s`%s",
                      (int)ag_min64((int64_t)name.length, 40), name.at,
                      prefixed ? ": leave out the `ag_`" : "");
}

ag_term ag_apply_named(ag_reading *r, ag_words name, const ag_term *in, int count) {
    for (int k = 0; k < AG_FORMULA_RULE_COUNT; k++) {
        if (!ag_words_are(name, rules[k].name)) continue;
        if (count == rules[k].operands) return ag_apply_rule(r, name.at, (ag_formula_rule)k, in);
        return ag_fail_at(r, name.at, AG_ERROR_ARGUMENT, "%s takes %d argument%s, not %d",
                          rules[k].name, rules[k].operands, rules[k].operands > 1 ? "s" : "",
                          count);
    }
    ag_term result = ag_real_term(NAN);
    if (ag_words_are(name, "keep")) {
        result = ag_list_term(r, name.at, in, count);
        if (!r->failed) result.kind = AG_KEPT_AXES_TERM;
        return result;
    }
    return r->failed || ag_apply_tensor_op(r, name, in, count, &result) ? result
                                                                        : fail_for_name(r, name);
}

/* The rows that a tensor of indices lists, in its shape. */
static ag_tensor *rows_of(ag_tensor *x, ag_tensor *index) {
    if (index->rank == 1) return ag_index_select(x, index, 0);
    ag_tensor *rows = ag_index_select(x, ag_reshape(index, AG_SHAPE(index->count)), 0);
    if (!rows) return NULL;
    int64_t shape[2 * AG_RANK_CAPACITY];
    int rank = 0;
    for (int d = 0; d < index->rank; d++) shape[rank++] = index->shape[d];
    for (int d = 1; d < rows->rank; d++) shape[rank++] = rows->shape[d];
    return ag_reshape(rows, (ag_ints){shape, rank});
}

ag_term ag_apply_index(ag_reading *r, const char *place, ag_term x, const ag_term *index) {
    if (is_idle(r)) return ag_real_term(NAN);
    if (x.kind == AG_TENSOR_TERM && index->kind == AG_TENSOR_TERM)
        return ag_result_term(r, place, rows_of(x.tensor, index->tensor));
    int64_t k = ag_as_integer(r, place, "an index", index);
    if (r->failed) return ag_real_term(NAN);
    if (x.kind == AG_TENSOR_TERM) return ag_result_term(r, place, ag_at(x.tensor, k));
    if (x.kind != AG_ARRAY_TERM && x.kind != AG_LIST_TERM)
        return ag_fail_at(r, place, AG_ERROR_TYPE,
                          "only a tensor, a C array or a list has elements");
    int64_t length = x.kind == AG_LIST_TERM ? x.count : x.array->length;
    if (length >= 0 && (k < 0 || k >= length))
        return ag_fail_at(r, place, AG_ERROR_INDEX, "index %lld is out of range for %lld elements",
                          (long long)k, (long long)length);
    return x.kind == AG_LIST_TERM ? x.item[k] : ag_element_of(r, place, x.array, k);
}

ag_term ag_apply_slice(ag_reading *r, const char *place, ag_term x, const ag_term *const bound[3]) {
    if (is_idle(r)) return ag_real_term(NAN);
    if (x.kind != AG_TENSOR_TERM)
        return ag_fail_at(r, place, AG_ERROR_TYPE, "only a tensor has slices");
    int64_t step = bound[2] ? ag_as_integer(r, place, "a step", bound[2]) : 1;
    int64_t end = step > 0 ? INT64_MAX : -INT64_MAX;
    int64_t start = bound[0] ? ag_as_integer(r, place, "a bound", bound[0]) : -end;
    int64_t stop = bound[1] ? ag_as_integer(r, place, "a bound", bound[1]) : end;
    return ag_result_term(r, place, ag_slice(x.tensor, 0, start, stop, step));
}
