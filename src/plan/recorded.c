/* Implements ops/recorded.h, by looking at the vertices behind a placeholder. */
#include "ops/recorded.h"

#include "ops/elementwise.h"
#include "ops/moments.h"
#include "plan/graph.h"

#include <float.h>

/* The most vertices that one question looks at, which keeps recording linear. */
#define MOST_VISITS 32

/* Each allows NaN, and says more than the one before it. */
typedef enum { ANY_SIGN, NOT_NEGATIVE, POSITIVE } sign;

static const ag_ref *recorded_view(const ag_tensor *x) {
    return x->level && x->level == x->ctx->recorder ? x->node : NULL;
}

bool ag_is_stored(const ag_tensor *x) {
    const ag_ref *view = recorded_view(x);
    return view ? !view->buffer->writer || view->buffer->writer->kind == AG_CALL : !x->level;
}

static sign weaker(sign a, sign b) { return a < b ? a : b; }

static sign sign_of(const ag_ref *x, int *visits);

static sign sign_of_unary(const ag_vertex *v, int *visits) {
    switch (v->op->order ? -1 : v->op->rule) {
    case AG_RULE_square:
    case AG_RULE_abs:
    case AG_RULE_exp: return NOT_NEGATIVE;
    case AG_RULE_sqrt: return sign_of(v->in[0], visits) == POSITIVE ? POSITIVE : NOT_NEGATIVE;
    default: return ANY_SIGN;
    }
}

/* A product or a quotient of positive numbers may underflow to 0. */
static sign sign_of_binary(const ag_vertex *v, int *visits) {
    int rule = v->op->rule;
    if (rule == AG_RULE_mul && ag_same_ref(v->in[0], v->in[1])) return NOT_NEGATIVE;
    if (rule != AG_RULE_add && rule != AG_RULE_mul && rule != AG_RULE_div) return ANY_SIGN;
    sign a = sign_of(v->in[0], visits), b = a == ANY_SIGN ? a : sign_of(v->in[1], visits);
    if (b == ANY_SIGN || (rule == AG_RULE_div && b != POSITIVE)) return ANY_SIGN;
    return rule == AG_RULE_add && (a == POSITIVE || b == POSITIVE) ? POSITIVE : NOT_NEGATIVE;
}

static sign sign_of(const ag_ref *x, int *visits) {
    if (!ag_is_real_float(x->type.dtype) || ++*visits > MOST_VISITS) return ANY_SIGN;
    const ag_vertex *v = x->buffer->writer;
    if (!v) {
        double number = ag_number_in(x), least = x->type.dtype == AG_F32 ? FLT_MIN : DBL_MIN;
        return number >= least ? POSITIVE : number >= 0 ? NOT_NEGATIVE : ANY_SIGN;
    }
    if (v->op == &ag_moments_op)
        return x->buffer == &v->out[AG_SCALE]            ? POSITIVE
               : x->buffer == &v->out[AG_SCALED_SQUARES] ? NOT_NEGATIVE
                                                         : ANY_SIGN;
    if (v->op == &ag_cast_op) return weaker(sign_of(v->in[0], visits), NOT_NEGATIVE);
    if (v->op == &ag_where_op) {
        sign chosen = sign_of(v->in[1], visits);
        return weaker(chosen, sign_of(v->in[2], visits));
    }
    if (v->kind == AG_REDUCE && v->op->rule == AG_SUM) return sign_of(v->in[0], visits);
    if (v->op->family == AG_UNARY) return sign_of_unary(v, visits);
    return v->op->family == AG_BINARY ? sign_of_binary(v, visits) : ANY_SIGN;
}

bool ag_is_known_positive(const ag_tensor *x) {
    return recorded_view(x) && sign_of(recorded_view(x), &(int){0}) == POSITIVE;
}
