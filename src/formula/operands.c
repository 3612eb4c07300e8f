/* The ways into a formula: finds the user's operands by their spelling, reads them as terms, and
 * gives the result in their type. */
#include "formula/formula.h"

#include <string.h>

/* Splits at the commas outside brackets. Gives the count, and keeps no more than there is room for.
 */
static int split_names(const char *names, ag_words *name) {
    int count = 0;
    for (const char *c = names;; c++) {
        while (ag_is_blank(*c)) c++;
        const char *start = c, *end = c;
        for (int depth = 0; *c && (*c != ',' || depth); c++) {
            depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
            if (!ag_is_blank(*c)) end = c + 1;
        }
        if (!*c && !count && end == start) return 0;
        if (count < AG_MOST_FORMULA_OPERANDS)
            name[count] = (ag_words){start, (size_t)(end - start)};
        if (++count > AG_MOST_FORMULA_OPERANDS || !*c) return count;
    }
}

/* Where `name` ends if the text spells it, with any blanks between its tokens; or NULL. */
static const char *end_of_spelling(const char *text, ag_words name) {
    for (const char *c = name.at, *end = c + name.length; c < end; c++) {
        if (ag_is_blank(*c)) continue;
        bool within_word = c > name.at && ag_is_in_name(c[-1]) && ag_is_in_name(*c);
        while (!within_word && ag_is_blank(*text)) text++;
        if (*text++ != *c) return NULL;
    }
    return name.length && !(ag_is_in_name(text[-1]) && ag_is_in_name(*text)) ? text : NULL;
}

int ag_operand_at(const ag_reading *r, const char *place, const char **end) {
    int found = -1;
    *end = place;
    for (int k = 0; k < r->operands; k++) {
        const char *own = *r->name[k].at == *place ? end_of_spelling(place, r->name[k]) : NULL;
        if (own && own > *end) found = k, *end = own;
    }
    return found;
}

static ag_term integer_at(const void *at, int bytes, bool is_signed) {
    uint64_t bits = bytes == 1   ? *(const uint8_t *)at
                    : bytes == 2 ? *(const uint16_t *)at
                    : bytes == 4 ? *(const uint32_t *)at
                                 : *(const uint64_t *)at;
    if (!is_signed && bits > INT64_MAX) return ag_real_term((double)bits);
    uint64_t sign = (uint64_t)is_signed << (8 * bytes - 1);
    return ag_integer_term((int64_t)((bits ^ sign) - sign));
}

static double real_at(const void *at, size_t bytes) {
    if (bytes == sizeof(double)) return *(const double *)at;
    return bytes == sizeof(float) ? *(const float *)at : (double)*(const long double *)at;
}

static ag_term checked_tensor(ag_reading *r, const char *place, ag_tensor *x) {
    if (x && r->ctx && x->ctx == r->ctx && !ag_is_collected(x)) return ag_tensor_term(x);
    return ag_fail_at(r, place, x && ag_is_collected(x) ? AG_ERROR_STATE : AG_ERROR_ARGUMENT,
                      "this tensor %s",
                      !x                   ? "is NULL"
                      : ag_is_collected(x) ? "has been collected"
                                           : "belongs to another context");
}

static bool is_jet(int kind) { return kind == AG_OF_ag_jet_ || kind == AG_OF_ag_wide_jet_; }

ag_term ag_element_of(ag_reading *r, const char *place, const ag_formula_operand_ *x,
                      int64_t index) {
    if (r->skipping) return ag_real_term(NAN);
    if (!x->at) return ag_fail_at(r, place, AG_ERROR_ARGUMENT, "this array is NULL");
    const void *at = (const char *)x->at + index * x->bytes;
    const ag_mapped *mapped = at;
    ag_term term = {.kind = AG_SCALAR_TERM};
    switch (x->kind) {
    case AG_OF_SIGNED_:
    case AG_OF_UNSIGNED_: return integer_at(at, x->bytes, x->kind == AG_OF_SIGNED_);
    case AG_OF_REAL_: return ag_real_term(real_at(at, (size_t)x->bytes));
    case AG_OF_TENSOR_: return checked_tensor(r, place, *(ag_tensor *const *)at);
    case AG_OF_ag_mapped_:
        return AG_HOLDS_(*mapped, AG_WHOLE_TENSOR_) ? checked_tensor(r, place, mapped->tensor)
                                                    : ag_real_term(mapped->number);
    default:
        if (is_jet(x->kind)) {
            const double *jet = at;
            memcpy(&term.scalar, (double[]){jet[0], jet[1 + r->lane]}, sizeof(ag_dual));
        } else {
            memcpy(&term.scalar, at, (size_t)x->bytes);
        }
        return term;
    }
}

/* That of the first tensor, or of the first element of an array of them. */
static ag_ctx *context_among(const ag_formula_operand_ *operand, int count) {
    for (const ag_formula_operand_ *x = operand; x < operand + count; x++) {
        const ag_tensor *first = !x->at                        ? NULL
                                 : x->kind == AG_OF_TENSOR_    ? *(ag_tensor *const *)x->at
                                 : x->kind == AG_OF_ag_mapped_ ? ((const ag_mapped *)x->at)->tensor
                                                               : NULL;
        if (first) return first->ctx;
    }
    return NULL;
}

/* Frees all that the formula makes but its result. */
static ag_tensor *tensor_result(ag_reading *r) {
    ag_ctx *ctx = r->ctx;
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    size_t height = ctx->height;
    ag_term y = ag_parse_formula(r);
    return ag_unwind_to(ctx, height, r->failed ? NULL : ag_as_tensor(r, r->text, &y));
}

static ag_any_scalar scalar_result(ag_reading *r) {
    ag_term y = ag_parse_formula(r);
    if (r->failed) return r->ops->constant(NAN);
    return y.kind == AG_SCALAR_TERM ? y.scalar : r->ops->constant(ag_c_number_of(&y));
}

static void jet_result(ag_reading *r, double *jet, int lanes) {
    for (; r->lane < lanes; r->lane++) {
        ag_any_scalar any = scalar_result(r);
        ag_dual y;
        memcpy(&y, &any, sizeof y);
        jet[0] = y.value, jet[1 + r->lane] = y.tangent[0];
    }
}

void ag_run_formula_(const char *text, const char *names, const ag_formula_operand_ *operand,
                     int count, void *result) {
    ag_words name[AG_MOST_FORMULA_OPERANDS];
    ag_term listed[AG_MOST_LISTED];
    ag_reading r = {.text = text, .operand = operand, .name = name, .listed = listed};
    /* The counts differ if a macro among the operands stands for several. */
    r.operands = split_names(names, name) == count ? count : 0;
    ag_formula_operand_ highest = {.kind = AG_OF_REAL_, .bytes = sizeof(double)};
    for (int k = 0; k < count; k++)
        if (operand[k].kind > highest.kind) highest = operand[k];
    r.ctx = context_among(operand, count);
    r.ops = ag_scalar_ops_for(highest.kind == AG_OF_ag_mapped_ ? AG_OF_REAL_ : highest.kind);

    if (highest.kind == AG_OF_TENSOR_) {
        *(ag_tensor **)result = tensor_result(&r);
    } else if (highest.kind == AG_OF_ag_mapped_) {
        *(ag_mapped *)result =
            r.ctx ? ag_mapped_lift(tensor_result(&r)) : ag_mapped_number_(scalar_result(&r).value);
    } else if (is_jet(highest.kind)) {
        jet_result(&r, result, highest.bytes / (int)sizeof(double) - 1);
    } else {
        ag_any_scalar y = scalar_result(&r);
        memcpy(result, &y, r.ops->bytes);
    }
}

ag_tensor *ag_math(ag_ctx *ctx, const char *text, const char *names, ag_list operands) {
    if (!ag_usable(ctx)) return NULL;
    if (!text || !names || operands.count < 0 || (operands.count && !operands.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "math", AG_EMPTY,
                        "a text is NULL, or the list is malformed");
    if (operands.count > AG_MOST_FORMULA_OPERANDS)
        return ag_error(ctx, AG_ERROR_LIMIT, "math", AG_EMPTY,
                        "%d operands are past the limit of %d", operands.count,
                        AG_MOST_FORMULA_OPERANDS);
    ag_words name[AG_MOST_FORMULA_OPERANDS];
    if (split_names(names, name) != operands.count)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "math", AG_EMPTY,
                        "there must be a name for each of the %d operands", operands.count);
    ag_formula_operand_ operand[AG_MOST_FORMULA_OPERANDS];
    for (int k = 0; k < operands.count; k++)
        operand[k] = (ag_formula_operand_){&operands.at[k], AG_OF_TENSOR_, sizeof(void *), 0};
    ag_term listed[AG_MOST_LISTED];
    return tensor_result(&(ag_reading){.text = text,
                                       .has_powers = true,
                                       .operand = operand,
                                       .name = name,
                                       .operands = operands.count,
                                       .ctx = ctx,
                                       .listed = listed});
}
