/* A formula is evaluated as it is read, so it has no tree: parse.c knows the grammar, and hands
 * each operator and call to apply.c, which runs it on C numbers, scalars or tensors. operands.c
 * stands between the user's variables and the values here, and fail.c quotes the text in an error.
 *
 * After a failure nothing more is read, and every function gives a value that means nothing. */
#ifndef AG_FORMULA_FORMULA_H
#define AG_FORMULA_FORMULA_H

#include "core/error.h"
#include "formula/scalars.h"

/* In one list or call, and in all the lists that are held at once. */
#define AG_MOST_ITEMS 32
#define AG_MOST_LISTED 128

#define AG_MOST_FORMULA_OPERANDS 256

/* A part of a text. */
typedef struct {
    const char *at;
    size_t length;
} ag_words;

typedef enum {
    AG_INTEGER_TERM,
    AG_REAL_TERM,
    AG_SCALAR_TERM,
    AG_TENSOR_TERM,
    AG_ARRAY_TERM, /* of the user's, in C */
    AG_LIST_TERM,
    AG_KEPT_AXES_TERM, /* a list from keep() */
    AG_ALL_AXES_TERM,
    AG_TEXT_TERM,
} ag_term_kind;

/* The value of a part of a formula. */
typedef struct ag_term {
    ag_term_kind kind;
    int count; /* of a list's items */
    union {
        int64_t integer;
        double real;
        ag_any_scalar scalar;
        ag_tensor *tensor;
        const ag_formula_operand_ *array;
        const struct ag_term *item;
        ag_words text;
    };
} ag_term;

typedef struct {
    const char *text;
    const char *next; /* the first character that has not been read */
    bool has_powers;  /* by ** */
    bool failed;
    int depth;
    int skipping; /* counts the open branches that a C number has ruled out; they are only read */

    const ag_formula_operand_ *operand;
    ag_words *name;
    int operands;

    ag_ctx *ctx;              /* if there are tensors */
    const ag_scalar_ops *ops; /* if there are scalars */
    int lane;                 /* of jets, which run as duals, a lane at a time */

    ag_term *listed;
    int listed_count;
} ag_reading;

static inline ag_term ag_integer_term(int64_t x) {
    return (ag_term){AG_INTEGER_TERM, .integer = x};
}
static inline ag_term ag_real_term(double x) { return (ag_term){AG_REAL_TERM, .real = x}; }
static inline ag_term ag_tensor_term(ag_tensor *x) {
    return (ag_term){AG_TENSOR_TERM, .tensor = x};
}

static inline bool ag_is_c_number(const ag_term *x) { return x->kind <= AG_REAL_TERM; }
static inline bool ag_is_arithmetic(const ag_term *x) { return x->kind <= AG_TENSOR_TERM; }
static inline double ag_c_number_of(const ag_term *x) {
    return x->kind == AG_INTEGER_TERM ? (double)x->integer : x->real;
}

static inline bool ag_words_are(ag_words words, const char *name) {
    return *name == *words.at && !__builtin_strncmp(words.at, name, words.length) &&
           !name[words.length];
}

/* These two know ASCII alone, whatever the locale. */
static inline bool ag_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline bool ag_is_in_name(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

/* parse.c: reads the whole text. */
ag_term ag_parse_formula(ag_reading *r);

/* A list of copies of these items. */
ag_term ag_list_term(ag_reading *r, const char *place, const ag_term *item, int count);

/* fail.c. `place` points into the text. The second is for an error that the context holds. */
__attribute__((format(printf, 4, 5), cold)) ag_term
ag_fail_at(ag_reading *r, const char *place, ag_code code, const char *format, ...);
__attribute__((cold)) ag_term ag_mark_error(ag_reading *r, const char *place);

/* operands.c. The first gives the number of the longest operand that the text spells at `place`,
 * and where that ends; or -1. */
int ag_operand_at(const ag_reading *r, const char *place, const char **end);
ag_term ag_element_of(ag_reading *r, const char *place, const ag_formula_operand_ *x,
                      int64_t index);

/* apply.c. A call names its op, and its place is that name. A bound of a slice may be NULL. */
ag_term ag_apply_rule(ag_reading *r, const char *place, ag_formula_rule rule, const ag_term *in);
ag_term ag_apply_named(ag_reading *r, ag_words name, const ag_term *in, int count);
ag_term ag_apply_index(ag_reading *r, const char *place, ag_term x, const ag_term *index);
ag_term ag_apply_slice(ag_reading *r, const char *place, ag_term x, const ag_term *const bound[3]);

/* Conversions, which fail at `place`. `role` says what the term is for, as in "an index". */
ag_tensor *ag_as_tensor(ag_reading *r, const char *place, const ag_term *x);
int64_t ag_as_integer(ag_reading *r, const char *place, const char *role, const ag_term *x);

/* The term for an op's result, or the marked error. */
ag_term ag_result_term(ag_reading *r, const char *place, ag_tensor *result);

/* tensor_ops.c: calls the op of that name that is no ag_formula_rule. False if there is none. */
bool ag_apply_tensor_op(ag_reading *r, ag_words name, const ag_term *in, int count,
                        ag_term *result);

#endif
