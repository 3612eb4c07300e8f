/* Implements tensor_instance.h: supplies the generic scalar's primitives as ops on tensors, and
 * takes the slopes of elementwise ops from it. */
#include "ops/tensor_instance.h"

#include "ops/steep.h"

#include <ambigrad/scalar/instance.h>

/* Most tangents of nested duals are those of constants. They are marked, and cost no op. */
typedef struct {
    ag_tensor *tensor;
    bool zero;
} term;

#define OUTLINED static AG_UNUSED __attribute__((cold))

static term of(ag_tensor *tensor) { return (term){tensor, false}; }

/* A zero borrows the tensor that it is like, and is made only when an op needs it. */
static ag_tensor *made(term x) { return x.zero ? ag_scalar_like(x.tensor, 0) : x.tensor; }
static term constant_term(term like, double number) {
    return number == 0 ? (term){like.tensor, true} : of(ag_scalar_like(like.tensor, number));
}

static term binary(ag_binary_rule rule, term a, term b) {
    if (rule == AG_RULE_chain && (a.zero || b.zero)) return a.zero ? a : b;
    if (rule == AG_RULE_add && (a.zero || b.zero)) return a.zero ? b : a;
    return of(ag_binary(rule, made(a), made(b)));
}

static term where_term(ag_tensor *mask, term a, term b) {
    return a.zero && b.zero ? a : of((ag_where)(mask, made(a), made(b)));
}

static ag_tensor *ag_unit_clip(ag_tensor *x) { return ag_hard_sigmoid(x, 1, 0); }

/* This instance is also the complex one, and the slope of pow asks for the side of its base. */
static ag_tensor *compared(ag_comparison how, term x) {
    return how == AG_RULE_lt ? ag_real(made(x)) : made(x);
}

#define UNARY(name, ...)                                                                           \
    OUTLINED term name##_term(term x) {                                                            \
        return x.zero && AG_RULE_##name == AG_RULE_neg ? x : of(ag_##name(made(x)));               \
    }
#define BINARY(name, ...)                                                                          \
    OUTLINED term name##_term(term a, term b) { return binary(AG_RULE_##name, a, b); }
#define COMPARISON(name, ...)                                                                      \
    OUTLINED ag_tensor *name##_term(term a, term b) {                                              \
        return (ag_##name)(compared(AG_RULE_##name, a), compared(AG_RULE_##name, b));              \
    }
AG_UNARY_RULES(UNARY)
AG_BINARY_RULES(BINARY)
AG_COMPARISON_OPS(COMPARISON)
static ag_tensor *both_term(ag_tensor *a, ag_tensor *b) { return (ag_logical_and)(a, b); }
static ag_tensor *either_term(ag_tensor *a, ag_tensor *b) { return (ag_logical_or)(a, b); }

#define AG_S term
#define AG_MASK ag_tensor *
#define AG_FN(name) name##_term
#define AG_DEFINE OUTLINED
#define AG_GIVES_OPS
#define AG_SHOWS_CUSP(size) ag_shows_cusp((size).tensor)
#include <ambigrad/scalar/rules.inc>

#define AG_INNER_S term
#define AG_INNER(name) name##_term
#define AG_S dual1
#define AG_MASK ag_tensor *
#define AG_FN(name) name##_dual1
#define AG_DEFINE OUTLINED
#include <ambigrad/scalar/dual.inc>

#define AG_INNER_S dual1
#define AG_INNER(name) name##_dual1
#define AG_S dual2
#define AG_MASK ag_tensor *
#define AG_FN(name) name##_dual2
#define AG_DEFINE OUTLINED
#include <ambigrad/scalar/dual.inc>

#define AG_INNER_S dual2
#define AG_INNER(name) name##_dual2
#define AG_S dual3
#define AG_MASK ag_tensor *
#define AG_FN(name) name##_dual3
#define AG_DEFINE OUTLINED
#include <ambigrad/scalar/dual.inc>

_Static_assert(AG_COMPILED_ORDER == 3, "the slope is taken over as many duals as that order");

static dual3 slope_over_duals(ag_unary_rule rule, dual3 x) {
#define CASE(name, ...)                                                                            \
    case AG_RULE_##name: return name##_slope_dual3(x, name##_dual3(x));
    switch (rule) {
        AG_HOLOMORPHIC_UNARY_OPS(CASE)
        AG_REAL_UNARY_OPS(CASE)
        CASE(unit_clip)
    default: return constant_dual3(x, 0);
    }
}

ag_tensor *ag_expand_unary_order(ag_unary_rule rule, ag_tensor *x) {
    dual1 x1 = make_dual1(of(x), constant_term(of(x), 1));
    dual2 x2 = make_dual2(x1, constant_dual1(x1, 1));
    dual3 x3 = make_dual3(x2, constant_dual2(x2, 1));
    return made(slope_over_duals(rule, x3).tangent[0].tangent[0].tangent[0]);
}

ag_tensor *ag_expand_helper(int id, ag_tensor *x) {
#define VALUE(name, ...) [AG_ID_##name] = name##_term,
    static term (*const values[])(term) = {AG_HOLOMORPHIC_SLOPES_(VALUE) AG_REAL_SLOPES_(VALUE)};
    return made(values[id](of(x)));
}

bool ag_shows_cusp(ag_tensor *size) { return ag_is_differentiated(size) && ag_may_hold(size, 0); }

ag_tensor *ag_cusp(ag_tensor *size, ag_tensor *x, ag_tensor *slope) {
    return made(cusp_term(of(size), of(x), of(slope)));
}

typedef term partial(term a, term b, term y, term t);
#define PARTIALS(name, ...) [AG_RULE_##name] = {name##_da_term, name##_db_term},
static partial *const partials[AG_BINARY_RULE_COUNT][2] = {AG_BINARY_RULES(PARTIALS)};

ag_tensor *ag_binary_da(ag_binary_rule rule, ag_tensor *a, ag_tensor *b, ag_tensor *y,
                        ag_tensor *t) {
    return made(partials[rule][0](of(a), of(b), of(y), of(t)));
}

ag_tensor *ag_binary_db(ag_binary_rule rule, ag_tensor *a, ag_tensor *b, ag_tensor *y,
                        ag_tensor *t) {
    return made(partials[rule][1](of(a), of(b), of(y), of(t)));
}
