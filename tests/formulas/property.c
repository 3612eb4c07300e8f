/* Random expressions, printed with just the brackets that C needs, against their ops. */
#include "support/fixture.h"
#include "support/random.h"

SUITE_WITH_CONTEXT(formula_property);

typedef struct {
    rng r;
    ag_list in;
    char text[1 << 14];
} writer;

typedef ag_tensor *binary_op(ag_tensor *, ag_tensor *);

static const struct infix {
    const char *symbol;
    int precedence;
    binary_op *op;
} operators[] = {{"||", 1, ag_logical_or}, {"&&", 2, ag_logical_and}, {"==", 3, ag_eq},
                 {"!=", 3, ag_ne},         {"<", 4, ag_lt},           {"<=", 4, ag_le},
                 {">", 4, ag_gt},          {">=", 4, ag_ge},          {"+", 5, ag_add},
                 {"-", 5, ag_sub},         {"*", 6, ag_mul},          {"/", 6, ag_div},
                 {"%", 6, ag_fmod},        {"+", 5, ag_add},          {"-", 5, ag_sub},
                 {"*", 6, ag_mul},         {"/", 6, ag_div}};
enum { CHOICE = 0, SIGN = 7, INDEX = 8 };

#define NAMED(name, ...) {#name, ag_##name},
static const struct unary {
    const char *name;
    ag_tensor *(*op)(ag_tensor *);
} unary_ops[] = {AG_UNARY_OPS(NAMED)};
static const struct binary {
    const char *name;
    binary_op *op;
} binary_ops[] = {AG_BINARY_OPS(NAMED)};

#define ANY_OF(w, table) (&(table)[random_int(&(w)->r, 0, sizeof(table) / sizeof *(table)-1)])

static void put(writer *w, const char *token) {
    size_t used = strlen(w->text);
    snprintf(w->text + used, sizeof w->text - used, "%s%s", token,
             random_chance(&w->r, 0.5) ? " " : "");
}

static ag_tensor *expression(writer *w, int depth, int precedence);

static ag_tensor *number(writer *w) {
    int64_t quarters = random_int(&w->r, 0, 12);
    bool whole = quarters % 4 == 0;
    put(w, whole ? say("%d", (int)quarters / 4).text
                 : say("%d.%d", (int)quarters / 4, (int)quarters % 4 * 25).text);
    return whole ? ag_integer(ctx, quarters / 4) : ag_number(ctx, (double)quarters / 4);
}

/* A number stands only on the right of a tensor or before arithmetic, since in a formula two
 * numbers are C's affair. */
static ag_tensor *operation(writer *w, int depth, int own, const char *symbol, binary_op *op) {
    int numeric_side = (int)random_int(&w->r, own < 3, 5);
    ag_tensor *a = numeric_side == 0 ? number(w) : expression(w, depth, own);
    put(w, symbol);
    return op(a, numeric_side == 1 ? number(w) : expression(w, depth, own + 1));
}

static ag_tensor *call(writer *w, int depth, bool of_two) {
    const struct unary *unary = ANY_OF(w, unary_ops);
    const struct binary *binary = ANY_OF(w, binary_ops);
    put(w, of_two ? binary->name : unary->name), put(w, "(");
    ag_tensor *y = expression(w, depth, CHOICE);
    if (of_two) put(w, ",");
    y = of_two ? binary->op(y, expression(w, depth, CHOICE)) : unary->op(y);
    put(w, ")");
    return y;
}

static ag_tensor *choice(writer *w, int depth) {
    ag_tensor *condition = expression(w, depth, CHOICE + 1);
    put(w, "?");
    ag_tensor *a = expression(w, depth, CHOICE);
    put(w, ":");
    return ag_where(condition, a, expression(w, depth, CHOICE));
}

/* Writes an expression that binds at least that tightly, and gives its value. */
static ag_tensor *expression(writer *w, int depth, int precedence) {
    static const char *const names[] = {"a", "ab", "m[0]", "m[-1]"};
    int form = (int)random_int(&w->r, 0, 11);
    if (depth-- == 0) {
        put(w, names[form % 4]);
        return form % 4 < 2 ? w->in.at[form % 4] : ag_at(w->in.at[2], 2 - form % 4);
    }
    const struct infix *infix = ANY_OF(w, operators);
    int own = form == 0 ? CHOICE : form < 3 ? SIGN : form < 6 ? INDEX : infix->precedence;
    if (own < precedence) put(w, "(");
    if (own == SIGN) put(w, form == 1 ? "-" : "!");
    ag_tensor *y = own == CHOICE ? choice(w, depth)
                   : own == SIGN ? (form == 1 ? ag_neg : ag_logical_not)(expression(w, depth, SIGN))
                   : own == INDEX ? call(w, depth, form == 5)
                                  : operation(w, depth, own, infix->symbol, infix->op);
    if (own < precedence) put(w, ")");
    return y;
}

static ag_tensor *written_out(ag_list in, void *user) {
    writer *w = user;
    rng start = w->r;
    w->in = in, w->text[0] = 0;
    ag_tensor *y = expression(w, (int)random_int(&w->r, 1, 4), CHOICE);
    w->r = start;
    return y;
}

static ag_tensor *parsed(ag_list in, void *user) {
    return ag_math(ctx, ((writer *)user)->text, "a, ab, m", in);
}

static ag_tensor *total(ag_list in, void *f) {
    return ag_sum(ag_cast(ag_eval(f, in), AG_F64), AG_ALL_AXES);
}

Test(formula_property, a_formula_is_its_ops) {
    static writer w;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        w.r = (rng){seed};
        ag_list in = AG_LIST(random_tensor(&w.r, ctx, AG_F64, AG_SHAPE(4), -2, 2),
                             random_tensor(&w.r, ctx, seed % 2 ? AG_F32 : AG_F64, AG_SCALAR, 0, 1),
                             random_tensor(&w.r, ctx, AG_F64, AG_SHAPE(2, 4), -2, 2));
        ag_fn *f[] = {ag_function(ctx, written_out, (void *)&w),
                      ag_function(ctx, parsed, (void *)&w)};
        for (int order = 0; order < 2; order++) {
            ag_tensor *expected = ag_eval(f[0], in);
            cr_assert(expected, "%s: %s", w.text, ag_message(ctx));
            EXPECT_CLOSE(ag_eval(f[1], in), expected, 0, 0, "order %d of %s", order, w.text);
            for (int k = 0; k < 2; k++) f[k] = ag_grad(ag_function(ctx, total, f[k]), AG_WRT(0));
        }
        ag_collect(mark, AG_EMPTY);
    }
}
