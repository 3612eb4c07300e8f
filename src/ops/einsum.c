/* Einstein's notation, as views, sums and matrix products.
 *
 * Each operand becomes a term, with one axis for each of its labels. Terms are then multiplied in
 * pairs, the cheapest first, and a label is summed as soon as nothing else has it. */
#include "ops/matrices.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

#include <inttypes.h>
#include <string.h>

/* A label is a letter, or an axis of the dots, counted from their end. */
static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
enum { LETTERS = sizeof letters - 1, LABELS = LETTERS + AG_MAX_RANK };
typedef uint64_t label_set;

/* The next pair is sought among so many terms, which keeps the search linear. */
#define TERMS_IN_VIEW 16

/* The most axes of a product on the way, which leaves vmap room for some of its own. */
#define MOST_AXES 14

typedef struct {
    int count;
    int label[2 * MOST_AXES];
} subscripts;

typedef struct {
    ag_tensor *x;
    subscripts axes;
} term;

typedef struct {
    ag_ctx *ctx;
    const char *spec, *next;
    int64_t size[LABELS]; /* -1 until the label is seen */
    int uses[LABELS];     /* by the terms that are left, and by the result */
    int dotted;           /* the most axes that dots stand for */
} summation;

static label_set set_of(const subscripts *axes) {
    label_set set = 0;
    for (int d = 0; d < axes->count; d++) set |= (label_set)1 << axes->label[d];
    return set;
}

static bool has(label_set set, int label) { return set >> label & 1; }

static int position_of(const subscripts *axes, int label) {
    int d = 0;
    while (d < axes->count && axes->label[d] != label) d++;
    return d;
}

/* Appends those of `from` that are in `set`. */
static void append(subscripts *axes, const subscripts *from, label_set set) {
    for (int d = 0; d < from->count; d++)
        if (has(set, from->label[d])) axes->label[axes->count++] = from->label[d];
}

static void count_uses(summation *s, const subscripts *axes, int change) {
    for (int d = 0; d < axes->count; d++) s->uses[axes->label[d]] += change;
}

static bool refuse(const summation *s, ag_code code, const char *reason) {
    return ag_error(s->ctx, code, "einsum", AG_EMPTY, "%s, at character %td of \"%.80s\"", reason,
                    s->next - s->spec + 1, s->spec);
}

/* Reads the subscripts of an operand of this rank, or with -1 those of the result. */
static bool read_subscripts(summation *s, int rank, subscripts *axes) {
    int dots_at = -1;
    for (axes->count = 0;; s->next++) {
        const char *letter = *s->next ? strchr(letters, *s->next) : NULL;
        if (letter && axes->count == AG_MAX_RANK) return refuse(s, AG_ERROR_SHAPE, "too many axes");
        if (letter)
            axes->label[axes->count++] = (int)(letter - letters);
        else if (dots_at < 0 && strncmp(s->next, "...", 3) == 0)
            dots_at = axes->count, s->next += 2;
        else if (*s->next != ' ')
            break;
    }
    if (*s->next && *s->next != ',' && strncmp(s->next, "->", 2) != 0)
        return refuse(s, AG_ERROR_ARGUMENT, "a subscript must be a letter or one \"...\"");
    int dotted = dots_at < 0 ? 0 : rank < 0 ? s->dotted : rank - axes->count;
    if (rank >= 0 && (dotted < 0 || axes->count + dotted != rank))
        return refuse(s, AG_ERROR_SHAPE, "an operand has not as many axes as subscripts");
    if (rank < 0 && dotted < s->dotted)
        return refuse(s, AG_ERROR_SHAPE, "the result lacks the operands' \"...\"");
    if (axes->count + dotted > AG_MAX_RANK) return refuse(s, AG_ERROR_LIMIT, "too many axes");
    for (int d = axes->count + dotted - 1; dotted && d >= dots_at; d--)
        axes->label[d] =
            d < dots_at + dotted ? LETTERS + dots_at + dotted - 1 - d : axes->label[d - dotted];
    axes->count += dotted;
    if (dotted > s->dotted) s->dotted = dotted;
    return true;
}

static bool note_sizes(summation *s, const ag_tensor *x, const subscripts *axes) {
    for (int d = 0; d < axes->count; d++) {
        int label = axes->label[d];
        int64_t own = x->shape[d], *known = &s->size[label];
        int64_t repeated = x->shape[position_of(axes, label)];
        if (*known == -1 || *known == 1) *known = own;
        if (own == repeated && (own == *known || own == 1)) continue;
        return ag_error(s->ctx, AG_ERROR_SHAPE, "einsum", AG_EMPTY,
                        "the sizes of \"%.*s\" differ (%" PRId64 " and %" PRId64 ")",
                        label < LETTERS ? 1 : 3, label < LETTERS ? letters + label : "...",
                        own == repeated ? *known : repeated, own);
    }
    return true;
}

static bool read_spec(summation *s, ag_list operands, term *terms, subscripts *result) {
    for (int k = 0; k < operands.count; k++) {
        if (!read_subscripts(s, operands.at[k]->rank, &terms[k].axes) ||
            !note_sizes(s, operands.at[k], &terms[k].axes))
            return false;
        bool last = k + 1 == operands.count;
        if (*s->next == '\0') return refuse(s, AG_ERROR_ARGUMENT, "\"->\" is missing");
        if (last != (*s->next == '-'))
            return refuse(s, AG_ERROR_ARGUMENT,
                          last ? "an operand is missing" : "an operand has no subscripts");
        s->next += 1 + last;
    }
    if (!read_subscripts(s, -1, result)) return false;
    if (*s->next) return refuse(s, AG_ERROR_ARGUMENT, "there can be only one result");
    for (int d = 0; d < result->count; d++)
        if (s->size[result->label[d]] < 0 || position_of(result, result->label[d]) < d)
            return ag_error(s->ctx, AG_ERROR_ARGUMENT, "einsum", AG_EMPTY,
                            "the result's \"%c\" is repeated, or in no operand",
                            letters[result->label[d]]);
    return true;
}

/* A view with these axes. A label that the term lacks gets size 1, one that it repeats runs along
 * the diagonal, and an axis of the term that is left out must have size 1. */
static ag_tensor *arranged(const term *t, const subscripts *axes) {
    if (!t->x) return NULL;
    ag_view view;
    ag_view_begin(&view, t->x);
    view.type.rank = axes->count;
    for (int d = 0; d < axes->count; d++) view.shape[d] = 1;
    bool same = axes->count == t->axes.count;
    for (int from = 0; from < t->axes.count; from++) {
        int d = position_of(axes, t->axes.label[from]);
        view.map[from] = d < axes->count ? (ag_axis_map){d, 0, 1} : (ag_axis_map){-1, 0, 0};
        if (d < axes->count) view.shape[d] = t->x->shape[from];
        same = same && d == from;
    }
    bool repeats = __builtin_popcountll(set_of(&t->axes)) < t->axes.count;
    return same ? t->x : repeats ? ag_view_part(&view) : ag_view_all(&view);
}

/* Without repeats, and without axes of size 1. */
static term plain(const term *t) {
    term simple = {NULL, {0}};
    for (int d = 0; d < t->axes.count; d++)
        if (t->x->shape[d] != 1 && position_of(&t->axes, t->axes.label[d]) == d)
            simple.axes.label[simple.axes.count++] = t->axes.label[d];
    simple.x = arranged(t, &simple.axes);
    return simple;
}

static term summed(const term *t, label_set set) {
    term rest = {t->x, {0}};
    uint32_t mask = 0;
    for (int d = 0; d < t->axes.count; d++) mask = mask << 1 | has(set, t->axes.label[d]);
    append(&rest.axes, &t->axes, ~set);
    if (mask) rest.x = ag_reduce(AG_SUM, t->x, mask, false);
    return rest;
}

/* Those of `set` that are used so many times. */
static label_set used(const summation *s, label_set set, int times) {
    label_set found = 0;
    for (; set; set &= set - 1)
        if (s->uses[__builtin_ctzll(set)] == times) found |= set & -set;
    return found;
}

static double elements_in(const summation *s, label_set set) {
    double count = 1;
    for (; set; set &= set - 1) count *= (double)s->size[__builtin_ctzll(set)];
    return count;
}

/* A term as a batch of matrices, whose rows and columns each join some labels. */
static ag_tensor *as_matrices(const term *t, subscripts axes, const subscripts *rows,
                              const subscripts *columns) {
    int batch = axes.count;
    append(&axes, rows, ~(label_set)0);
    append(&axes, columns, ~(label_set)0);
    ag_tensor *x = arranged(t, &axes);
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < batch; d++) shape[d] = x->shape[d];
    shape[batch] = ag_product(x->shape + batch, rows->count);
    shape[batch + 1] = ag_product(x->shape + batch + rows->count, columns->count);
    return ag_reshaped(x, (ag_type){x->dtype, batch + 2, shape});
}

static term product(const summation *s, const term *a, const term *b) {
    label_set of_a = set_of(&a->axes), of_b = set_of(&b->axes), both = of_a & of_b;
    label_set contracted = used(s, both, 2);
    subscripts batch = {0}, rows = {0}, columns = {0}, inner = {0};
    append(&batch, &a->axes, both & ~contracted);
    append(&rows, &a->axes, ~both);
    append(&columns, &b->axes, ~both);
    append(&inner, &a->axes, contracted);
    term c = {NULL, batch};
    append(&c.axes, &rows, of_a);
    append(&c.axes, &columns, of_b);
    if (c.axes.count > MOST_AXES || elements_in(s, set_of(&c.axes)) > (double)AG_MAX_ELEMENTS) {
        ag_error(s->ctx, AG_ERROR_LIMIT, "einsum", AG_EMPTY,
                 "a product on the way has more than %d axes or 2^56 elements", MOST_AXES);
        return (term){NULL, {0}};
    }
    /* Many dot products are faster as one sum. */
    if (!contracted || (batch.count && of_a == of_b)) {
        if (!(of_b & ~of_a)) c.axes = a->axes;
        c.x = ag_mul(arranged(a, &c.axes), arranged(b, &c.axes));
        return summed(&c, contracted);
    }
    int64_t shape[MOST_AXES];
    for (int d = 0; d < c.axes.count; d++) shape[d] = s->size[c.axes.label[d]];
    c.x = ag_matrix_product(as_matrices(a, batch, &rows, &inner),
                            as_matrices(b, batch, &inner, &columns));
    c.x = ag_reshaped(c.x, (ag_type){a->x->dtype, c.axes.count, shape});
    return c;
}

/* The pair with the fewest multiplications, counting those that its result will take part in. An
 * outer product comes only when no two terms share a label. */
static void choose_pair(const summation *s, const term *terms, int count, int pair[2]) {
    double least = 0;
    bool least_shares = false;
    for (int j = 1; j < count && j < TERMS_IN_VIEW; j++)
        for (int i = 0; i < j; i++) {
            label_set of_a = set_of(&terms[i].axes), of_b = set_of(&terms[j].axes);
            label_set all = of_a | of_b, left = all & ~used(s, of_a & of_b, 2);
            double cost = elements_in(s, all) + 16 * elements_in(s, left);
            bool shares = of_a & of_b || !of_a || !of_b;
            if (j == 1 || shares > least_shares || (shares == least_shares && cost < least))
                least = cost, least_shares = shares, pair[0] = i, pair[1] = j;
        }
}

/* Where the result first has a label of `a` that `b` lacks. */
static int first_own_place(const subscripts *result, const term *a, const term *b) {
    label_set own = set_of(&a->axes) & ~set_of(&b->axes);
    int d = 0;
    while (d < result->count && !has(own, result->label[d])) d++;
    return d;
}

static ag_tensor *contracted(summation *s, term *terms, int count, const subscripts *result) {
    count_uses(s, result, 1);
    for (int k = 0; k < count; k++) count_uses(s, &terms[k].axes, 1);
    for (int k = 0; k < count; k++)
        terms[k] = summed(&terms[k], used(s, set_of(&terms[k].axes), 1));
    for (; count > 1 && !s->ctx->status; terms++, count--) {
        int pair[2] = {0, 1};
        choose_pair(s, terms, count, pair);
        term *a = &terms[pair[0]], *b = &terms[pair[1]];
        /* The first factor gives the rows, so this keeps the result's order where it can. */
        bool turned = first_own_place(result, b, a) < first_own_place(result, a, b);
        term c = turned ? product(s, b, a) : product(s, a, b);
        count_uses(s, &a->axes, -1);
        count_uses(s, &b->axes, -1);
        count_uses(s, &c.axes, 1);
        *b = c, *a = terms[0];
    }
    return s->ctx->status ? NULL : arranged(terms, result);
}

ag_tensor *ag_einsum(const char *spec, ag_list operands) {
    AG_HOLD_OR_RETURN(ag_context_of_first(operands), NULL);
    ag_ctx *ctx = operands.count > 0 && operands.at ? ag_enter("einsum", operands) : NULL;
    if (!ctx) return NULL;
    if (!spec) return ag_error(ctx, AG_ERROR_ARGUMENT, "einsum", operands, "the spec is NULL");
    summation s = {ctx, spec, spec, .dotted = 0};
    for (int label = 0; label < LABELS; label++) s.size[label] = -1;
    subscripts result = {0};
    term *terms = ag_scratch(ctx, sizeof *terms * (size_t)operands.count);
    if (!terms || !read_spec(&s, operands, terms, &result))
        return ag_blame("einsum", operands, NULL);
    ag_dtype dtype = ag_promoted(operands);
    for (int k = 0; k < operands.count; k++) {
        terms[k].x = ag_convert(operands.at[k], dtype == AG_BOOL ? AG_I64 : dtype);
        if (terms[k].x) terms[k] = plain(&terms[k]);
    }
    ag_tensor *y = ctx->status ? NULL : contracted(&s, terms, operands.count, &result);
    return ag_blame("einsum", operands, ag_convert(y, dtype));
}
