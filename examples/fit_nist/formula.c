#include "formula.h"

#include "data_set.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const data_set *set;
    ag_ctx *ctx;
    const char *at;
    ag_tensor *parameters, *columns;
    double pi;
    bool used[MAX_PARAMETERS], has_error_term;
    ag_tensor *quotient, *numerator, *denominator; /* of the latest division */
} parser;

static ag_tensor *fail(const parser *p, const char *problem) {
    int line = p->set->formula_line;
    for (const char *c = p->set->formula; c < p->at; c++) line += *c == '\n';
    char message[160];
    int shown = (int)strcspn(p->at, "\n");
    snprintf(message, sizeof message, "line %d: %s%s%.*s%s", line, problem, shown ? " at \"" : "",
             shown < 24 ? shown : 24, p->at, shown ? "\"" : "");
    return ag_fail(p->ctx, message);
}

/* Moves past `token` if it is next, and is not just the start of a name. */
static bool take(parser *p, const char *token) {
    p->at += strspn(p->at, " \t\n");
    size_t length = strlen(token);
    if (ag_status(p->ctx) || strncmp(p->at, token, length) != 0) return false;
    if (isalpha((unsigned char)*token) && isalnum((unsigned char)p->at[length])) return false;
    p->at += length;
    return true;
}

static ag_tensor *sum(parser *p);

static ag_tensor *bracketed(parser *p) {
    const char *closer = take(p, "(") ? ")" : take(p, "[") ? "]" : NULL;
    if (!closer) return fail(p, "expected a number, a known name or a bracket");
    ag_tensor *inside = sum(p);
    return take(p, closer) ? inside : fail(p, "expected a closing bracket");
}

static ag_tensor *atom(parser *p) {
    if (take(p, "exp")) return ag_exp(bracketed(p));
    if (take(p, "log")) return ag_log(bracketed(p));
    if (take(p, "sqrt")) return ag_sqrt(bracketed(p));
    if (take(p, "sin")) return ag_sin(bracketed(p));
    if (take(p, "cos")) return ag_cos(bracketed(p));
    if (take(p, "arctan")) {
        /* The arctangent of a quotient keeps its quadrant, as Roszman1's certified b1 assumes. */
        ag_tensor *x = bracketed(p);
        return x == p->quotient ? ag_atan2(p->numerator, p->denominator) : ag_atan(x);
    }
    for (int k = 0; k < p->set->column_count; k++)
        if (take(p, p->set->column_names[k])) return ag_at(p->columns, k);
    for (int k = 0; k < p->set->parameter_count; k++) {
        char name[MAX_NAME];
        snprintf(name, sizeof name, "b%d", k + 1);
        if (take(p, name)) return p->used[k] = true, ag_at(p->parameters, k);
    }
    if (take(p, "pi")) return ag_number(p->ctx, p->pi);
    if (take(p, "e")) return p->has_error_term = true, ag_number(p->ctx, 0);
    char *end;
    double number = strtod(p->at, &end);
    if (end == p->at) return bracketed(p);
    p->at = end;
    return ag_number(p->ctx, number);
}

static ag_tensor *signed_power(parser *p) {
    if (take(p, "-")) return ag_neg(signed_power(p));
    ag_tensor *base = atom(p);
    return take(p, "**") ? ag_pow(base, signed_power(p)) : base;
}

static ag_tensor *product(parser *p) {
    for (ag_tensor *x = signed_power(p);;) {
        if (take(p, "*")) {
            x = ag_mul(x, signed_power(p));
        } else if (take(p, "/")) {
            p->denominator = signed_power(p);
            p->numerator = x;
            x = p->quotient = ag_div(x, p->denominator);
        } else {
            return x;
        }
    }
}

static ag_tensor *sum(parser *p) {
    for (ag_tensor *x = product(p);;) {
        bool plus = take(p, "+");
        if (!plus && !take(p, "-")) return x;
        x = plus ? ag_add(x, product(p)) : ag_sub(x, product(p));
    }
}

ag_tensor *residuals(ag_list in, void *user) {
    const data_set *set = user;
    parser p = {.set = set,
                .ctx = ag_context_of(in.at[0]),
                .at = set->formula,
                .pi = M_PI,
                .parameters = in.at[0],
                .columns = ag_transpose(in.at[1], 0, 1)};
    if (take(&p, "pi")) {
        char *end = NULL;
        if (take(&p, "=")) p.pi = strtod(p.at, &end);
        if (!end || end == p.at) return fail(&p, "expected the value of pi");
        p.at = end;
    }
    ag_tensor *response = sum(&p);
    if (!take(&p, "=")) return fail(&p, "expected \"=\"");
    ag_tensor *model = sum(&p);
    if (*p.at) return fail(&p, "expected an operator");
    if (!p.has_error_term) return fail(&p, "the model does not end with \"+ e\"");
    for (int k = 0; k < set->parameter_count; k++)
        if (!p.used[k]) return fail(&p, "the model leaves out one of its parameters");
    return ag_sub(model, response);
}
