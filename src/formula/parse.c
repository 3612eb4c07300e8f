/* The grammar of formulas, by recursive descent. From the loosest to the tightest:
 *
 *     choice    binary [? choice : choice]
 *     binary    signed, joined by the operators of the table
 *     signed    (- | + | !) signed  |  indexed [** signed]
 *     indexed   primary { [choice] | [[choice] : [choice] [: [choice]]] }
 *     primary   number | "text" | operand | constant | name(items) | (items)
 */
#include "core/plain_locale.h"
#include "formula/formula.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char symbol[3];
    int precedence;
    ag_formula_rule rule;
} binary_operator;

/* A symbol comes before those that it starts with. */
static const binary_operator operators[] = {
    {"*", 6, AG_FORMULA_mul},        {"/", 6, AG_FORMULA_div}, {"%", 6, AG_FORMULA_fmod},
    {"+", 5, AG_FORMULA_add},        {"-", 5, AG_FORMULA_sub}, {"<=", 4, AG_FORMULA_le},
    {">=", 4, AG_FORMULA_ge},        {"<", 4, AG_FORMULA_lt},  {">", 4, AG_FORMULA_gt},
    {"==", 3, AG_FORMULA_eq},        {"!=", 3, AG_FORMULA_ne}, {"&&", 2, AG_FORMULA_logical_and},
    {"||", 1, AG_FORMULA_logical_or}};

/* Where the next token starts. */
static const char *peek(ag_reading *r) {
    while (ag_is_blank(*r->next)) r->next++;
    return r->next;
}

static bool comes(ag_reading *r, const char *symbol) {
    const char *at = peek(r);
    return !r->failed && at[0] == symbol[0] && (!symbol[1] || at[1] == symbol[1]);
}

static bool take(ag_reading *r, const char *symbol) {
    if (!comes(r, symbol)) return false;
    r->next += strlen(symbol);
    return true;
}

#define FAIL(r, place, ...) ag_fail_at(r, place, AG_ERROR_ARGUMENT, __VA_ARGS__)

/* After a whole term. C's other operators get a word on what to write instead. */
static void fail_for_want_of(ag_reading *r, const char *wanted) {
    const char *place = peek(r);
    if (*place == '^')
        FAIL(r, place, "`^` is no power in C: write pow(a, b)");
    else if (*place == '&' || *place == '|' || *place == '=')
        FAIL(r, place, "a formula has no `%c`: write `%c%c`", *place, *place, *place);
    else
        FAIL(r, place, "expected %s", wanted);
}

static void expect(ag_reading *r, const char *symbol, const char *wanted) {
    if (!take(r, symbol)) fail_for_want_of(r, wanted);
}

typedef ag_term parser(ag_reading *r);
static parser choice, signed_term;

static ag_term nested(ag_reading *r, parser *inner) {
    if (r->depth == AG_MAX_FORMULA_DEPTH)
        return ag_fail_at(r, peek(r), AG_ERROR_LIMIT, "the formula nests past the limit of %d",
                          AG_MAX_FORMULA_DEPTH);
    r->depth++;
    ag_term x = inner(r);
    r->depth--;
    return x;
}

ag_term ag_list_term(ag_reading *r, const char *place, const ag_term *item, int count) {
    if (r->listed_count + count > AG_MOST_LISTED)
        return ag_fail_at(r, place, AG_ERROR_LIMIT, "lists in lists are past the limit of %d items",
                          AG_MOST_LISTED);
    ag_term *copy = memcpy(r->listed + r->listed_count, item, sizeof *item * (size_t)count);
    r->listed_count += count;
    return (ag_term){AG_LIST_TERM, count, .item = copy};
}

/* What follows an opening bracket: a call if there is a name, and else a term or a list. */
static ag_term items(ag_reading *r, ag_words name) {
    ag_term item[AG_MOST_ITEMS];
    int count = 0;
    if (!take(r, ")")) {
        do {
            if (count == AG_MOST_ITEMS)
                return ag_fail_at(r, peek(r), AG_ERROR_LIMIT,
                                  "a list is past the limit of %d items", AG_MOST_ITEMS);
            item[count++] = nested(r, choice);
        } while (take(r, ","));
        expect(r, ")", "an operator or `)`");
    }
    if (name.length) return ag_apply_named(r, name, item, count);
    return count == 1 ? item[0] : ag_list_term(r, name.at, item, count);
}

static ag_term number(ag_reading *r) {
    AG_IN_PLAIN_LOCALE;
    const char *place = r->next;
    char *end, *end_of_integer;
    int callers_errno = errno;
    double real = strtod(place, &end);
    errno = 0;
    int64_t integer = strtoll(place, &end_of_integer, 0);
    bool whole = end == end_of_integer && !errno;
    errno = callers_errno;
    r->next = end + strspn(end, whole ? "uUlL" : "fFlL");
    if (ag_is_in_name(*r->next) || *r->next == '.') return FAIL(r, place, "this is no number");
    return whole ? ag_integer_term(integer) : ag_real_term(real);
}

static ag_term text(ag_reading *r) {
    const char *start = r->next + 1, *end = strchr(start, '"');
    if (!end) return FAIL(r, r->next, "this text has no closing quote");
    r->next = end + 1;
    return (ag_term){AG_TEXT_TERM, .text = {start, (size_t)(end - start)}};
}

static ag_term constant(ag_reading *r, ag_words name) {
    static const struct {
        const char *name;
        ag_term term;
    } constants[] = {{"pi", {AG_REAL_TERM, .real = M_PI}},
                     {"M_PI", {AG_REAL_TERM, .real = M_PI}},
                     {"INFINITY", {AG_REAL_TERM, .real = INFINITY}},
                     {"NAN", {AG_REAL_TERM, .real = NAN}},
                     {"true", {AG_INTEGER_TERM, .integer = 1}},
                     {"false", {AG_INTEGER_TERM, .integer = 0}},
                     {"all", {.kind = AG_ALL_AXES_TERM}},
#define DTYPE(name)                                                                                \
    {                                                                                              \
#name, { AG_INTEGER_TERM, .integer = (name) }                                              \
    }
                     DTYPE(AG_BOOL),
                     DTYPE(AG_I64),
                     DTYPE(AG_F32),
                     DTYPE(AG_F64),
                     DTYPE(AG_C64),
                     DTYPE(AG_C128)};
    for (size_t k = 0; k < sizeof constants / sizeof *constants; k++)
        if (ag_words_are(name, constants[k].name)) return constants[k].term;
    return FAIL(r, name.at, "`%.*s` is not among the operands",
                (int)ag_min64((int64_t)name.length, 40), name.at);
}

/* A name before a bracket is an op's, so an operand may be called `mean` or `norm`. */
static ag_term named(ag_reading *r) {
    ag_words name = {r->next, 0};
    while (ag_is_in_name(name.at[name.length])) name.length++;
    r->next += name.length;
    const char *end;
    int k = ag_operand_at(r, name.at, &end);
    if ((k < 0 || end == r->next) && take(r, "(")) return items(r, name);
    if (k < 0) return constant(r, name);
    r->next = end;
    if (r->operand[k].length) return (ag_term){AG_ARRAY_TERM, .array = &r->operand[k]};
    return ag_element_of(r, name.at, &r->operand[k], 0);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static ag_term primary(ag_reading *r) {
    const char *place = peek(r);
    if (r->failed) return ag_real_term(NAN);
    if (is_digit(place[*place == '.'])) return number(r);
    if (ag_is_in_name(*place)) return named(r);
    if (*place == '"') return text(r);
    if (take(r, "(")) return items(r, (ag_words){place, 0});
    const char *before = place;
    while (before > r->text && ag_is_blank(*--before)) continue;
    if (*place == '*' && before < place && *before == '*')
        return FAIL(r, before, "`**` is no power in C: write pow(a, b)");
    return FAIL(r, place, "expected a number, a name or `(`");
}

/* What follows the opening bracket of an index or a slice. */
static ag_term subscript(ag_reading *r, ag_term x) {
    const char *place = r->next - 1;
    ag_term given[3];
    const ag_term *bound[3] = {0};
    int count = 0;
    do {
        if (comes(r, ":") || (count && comes(r, "]"))) continue;
        given[count] = nested(r, choice);
        bound[count] = &given[count];
    } while (++count < 3 && take(r, ":"));
    expect(r, "]", "an operator or `]`");
    return count == 1 ? ag_apply_index(r, place, x, bound[0]) : ag_apply_slice(r, place, x, bound);
}

static ag_term indexed(ag_reading *r) {
    int listed = r->listed_count;
    ag_term x = primary(r);
    while (take(r, "[")) x = subscript(r, x);
    if (ag_is_arithmetic(&x)) r->listed_count = listed;
    return x;
}

static ag_term signed_term(ag_reading *r) {
    const char *place = peek(r);
    if (take(r, "+")) return nested(r, signed_term);
    if (take(r, "-") || take(r, "!"))
        return ag_apply_rule(r, place, *place == '-' ? AG_FORMULA_neg : AG_FORMULA_logical_not,
                             (ag_term[]){nested(r, signed_term)});
    ag_term x = indexed(r);
    place = peek(r);
    if (!r->has_powers || !take(r, "**")) return x;
    return ag_apply_rule(r, place, AG_FORMULA_pow, (ag_term[]){x, nested(r, signed_term)});
}

static const binary_operator *next_operator(ag_reading *r) {
    for (size_t k = 0; k < sizeof operators / sizeof *operators; k++)
        if (comes(r, operators[k].symbol)) return &operators[k];
    return NULL;
}

/* Whether `x` is a C number with this truth. */
static bool is_known(const ag_term *x, bool truth) {
    return ag_is_c_number(x) && (ag_c_number_of(x) != 0) == truth;
}

/* Takes the operators above that precedence. */
static ag_term binary(ag_reading *r, int precedence) {
    ag_term x = signed_term(r);
    for (const binary_operator *o; (o = next_operator(r)) && o->precedence > precedence;) {
        const char *place = r->next;
        take(r, o->symbol);
        bool either = o->rule == AG_FORMULA_logical_or;
        bool decided = (either || o->rule == AG_FORMULA_logical_and) && is_known(&x, either);
        r->skipping += decided;
        ag_term y = binary(r, o->precedence);
        r->skipping -= decided;
        x = decided ? ag_integer_term(either) : ag_apply_rule(r, place, o->rule, (ag_term[]){x, y});
    }
    return x;
}

static ag_term branch(ag_reading *r, bool ruled_out) {
    r->skipping += ruled_out;
    ag_term x = nested(r, choice);
    r->skipping -= ruled_out;
    return x;
}

static ag_term choice(ag_reading *r) {
    ag_term condition = binary(r, 0);
    const char *place = peek(r);
    if (!take(r, "?")) return condition;
    ag_term a = branch(r, is_known(&condition, false));
    expect(r, ":", "an operator or `:`");
    ag_term b = branch(r, is_known(&condition, true));
    if (ag_is_c_number(&condition)) return is_known(&condition, true) ? a : b;
    return ag_apply_rule(r, place, AG_FORMULA_where, (ag_term[]){condition, a, b});
}

ag_term ag_parse_formula(ag_reading *r) {
    r->next = r->text;
    const char *start = peek(r);
    ag_term x = choice(r);
    if (*peek(r)) fail_for_want_of(r, "an operator");
    return ag_is_arithmetic(&x) ? x : FAIL(r, start, "this is not one number or tensor: index it");
}
