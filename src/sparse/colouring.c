/* Greedy colouring. Each row keeps a mask of the colours among its columns, 64 colours at a time,
 * so that a dense row costs its length and not the square of it. */
#include "sparse/colouring.h"

#include <string.h>

/* Colouring again, a colour at a time, never adds a colour and often saves one. */
#define MOST_ROUNDS 12
#define ROUND_BUDGET ((int64_t)1 << 25)

typedef enum {
    SHARED_ROW, /* no row has two columns of one colour */
    STAR,       /* row k has no other column of the colour of column k, nor two of a lower one */
    DIAGONAL,   /* row k has no other column of the colour of column k */
} rule;

typedef struct {
    rule rule;
    const ag_lists *columns;
    int64_t rows;
    uint64_t *used; /* for each row */
    int32_t *order, *waiting, *tally;
    int64_t *colour;
} problem;

/* The colours from `base` on that column `j` cannot have. */
static uint64_t forbidden(const problem *p, int32_t j, int64_t base) {
    uint64_t mask = 0;
    AG_EACH_ITEM (i, p->columns, j) {
        if (p->rule == SHARED_ROW) {
            mask |= p->used[*i];
        } else if (*i != j) {
            int64_t own = p->colour[*i];
            uint64_t bit = own >= base ? (uint64_t)1 << (own - base) : 0;
            mask |= bit;
            if (p->rule == STAR && (bit || own == AG_NO_COLOUR)) mask |= p->used[*i] & (bit - 1);
        }
    }
    return mask;
}

/* Colours in `order`, and returns the number of colours; it gives up when that passes `most`. */
static int64_t colour_in_order(const problem *p, int64_t most) {
    int64_t colours = 0, waiting = 0;
    for (int64_t k = 0; k < p->columns->count; k++) {
        p->colour[k] = AG_NO_COLOUR;
        if (ag_list_length(p->columns, p->order[k])) p->waiting[waiting++] = p->order[k];
    }
    for (int64_t base = 0; waiting && colours <= most; base += 64) {
        memset(p->used, 0, sizeof *p->used * (size_t)p->rows);
        int64_t left = 0;
        for (int64_t k = 0; k < waiting; k++) {
            int32_t j = p->waiting[k];
            uint64_t free = ~forbidden(p, j, base);
            if (!free) {
                p->waiting[left++] = j;
                continue;
            }
            p->colour[j] = base + __builtin_ctzll(free);
            colours = ag_max64(colours, p->colour[j] + 1);
            AG_EACH_ITEM (i, p->columns, j) p->used[*i] |= free & -free;
        }
        waiting = left;
    }
    return waiting ? INT64_MAX : colours;
}

/* Orders the numbers below `count` by descending key; keys are at most `top`. It is stable. */
static void sort_by(const int64_t *key, int64_t count, int64_t top, int32_t *tally,
                    int32_t *order) {
    memset(tally, 0, sizeof *tally * (size_t)(top + 2));
    for (int64_t k = 0; k < count; k++) tally[top - key[k] + 1]++;
    for (int64_t k = 0; k < top; k++) tally[k + 1] += tally[k];
    for (int64_t k = 0; k < count; k++) order[tally[top - key[k]]++] = (int32_t)k;
}

static int64_t longest(const ag_lists *lists, const bool *chosen) {
    int64_t length = 0;
    for (int64_t k = 0; k < lists->count; k++)
        if (!chosen || chosen[k]) length = ag_max64(length, ag_list_length(lists, k));
    return length;
}

/* Round 0 takes the longest columns first, 1 takes them as they come, and later ones take the best
 * colouring so far, from its last colour to its first or with the colours shuffled. */
static void choose_order(const problem *p, int round, ag_colouring best) {
    int64_t n = p->columns->count, top = round < 2 ? longest(p->columns, NULL) : best.colours;
    for (int64_t j = 0; j < n; j++) {
        int64_t colour = round < 2 ? 0 : ag_colours_in(best)[j] + 1;
        p->colour[j] = round == 0  ? ag_list_length(p->columns, j)
                       : round % 2 ? colour * round % (top + 1)
                                   : colour;
    }
    sort_by(p->colour, n, top, p->tally, p->order);
}

/* No colouring has fewer than `fewest` colours. */
static ag_colouring colour(ag_ctx *ctx, rule how, const ag_lists *columns, int64_t rows,
                           int64_t fewest) {
    if (!columns) return (ag_colouring){0};
    int64_t n = columns->count;
    ag_colouring best = {ag_tensor_new(ctx, (ag_type){AG_I64, 1, &n}), INT64_MAX};
    size_t height = ctx->height, capacity = (size_t)ag_max64(n, rows) + 2;
    problem p = {how,
                 columns,
                 rows,
                 ag_scratch(ctx, sizeof *p.used * capacity),
                 ag_scratch(ctx, sizeof *p.order * capacity),
                 ag_scratch(ctx, sizeof *p.waiting * capacity),
                 ag_scratch(ctx, sizeof *p.tally * capacity),
                 ag_scratch(ctx, sizeof *p.colour * capacity)};
    if (ctx->status) return (ag_colouring){0};
    int64_t work = 0;
    for (int round = 0; round < (how == SHARED_ROW ? MOST_ROUNDS : 2); round++) {
        choose_order(&p, round, best);
        int64_t colours = colour_in_order(&p, best.colours);
        if (colours <= best.colours) {
            memcpy(best.colour->data, p.colour, sizeof *p.colour * (size_t)n);
            best.colours = colours;
        }
        work += columns->size * (best.colours / 64 + 1);
        if (best.colours <= fewest || (round && work > ROUND_BUDGET)) break;
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return best;
}

ag_colouring ag_colour_star(ag_ctx *ctx, const ag_lists *rows) {
    return colour(ctx, STAR, rows, rows->count, 2);
}

ag_colouring ag_colour_diagonal(ag_ctx *ctx, const ag_lists *rows) {
    return colour(ctx, DIAGONAL, rows, rows->count, 2);
}

/* Marks the longest rows, as many as make the bounds on both modes' products least together. */
static void choose_reverse_rows(ag_ctx *ctx, ag_entries e, bool *reverse) {
    int64_t m = e.rows->count, n = e.columns->count;
    int64_t *length = ag_scratch(ctx, sizeof *length * (size_t)m);
    int32_t *order = ag_scratch(ctx, sizeof *order * (size_t)m);
    int32_t *tally = ag_scratch(ctx, sizeof *tally * (size_t)(n + 2));
    if (ctx->status) return;
    for (int64_t i = 0; i < m; i++) length[i] = ag_list_length(e.rows, i);
    sort_by(length, m, n, tally, order);
    memset(tally, 0, sizeof *tally * (size_t)n);
    int64_t chosen = 0, least = INT64_MAX, tallest = 0;
    for (int64_t k = 0; k <= m; k++) {
        int64_t widest = k < m ? length[order[k]] : 0;
        int64_t cost = AG_FORWARD_COST * widest + AG_REVERSE_COST * (tallest + (widest && tallest));
        if (cost < least) least = cost, chosen = k;
        if (k < m)
            AG_EACH_ITEM (j, e.rows, order[k]) tallest = ag_max64(tallest, ++tally[*j]);
    }
    for (int64_t k = 0; k < chosen; k++) reverse[order[k]] = true;
}

void ag_colour_jacobian(ag_ctx *ctx, ag_entries e, ag_mode mode, ag_colouring *columns,
                        ag_colouring *rows) {
    int64_t m = e.rows->count, n = e.columns->count;
    bool *chosen = ag_scratch(ctx, (size_t)m);
    *columns = *rows = (ag_colouring){0};
    if (!chosen) return;
    memset(chosen, mode == AG_REVERSE, (size_t)m);
    if (mode == AG_AUTO) choose_reverse_rows(ctx, e, chosen);
    const ag_lists *pulled = ag_lists_transposed(ctx, e.rows, n, chosen);
    if (!pulled) return;
    *rows = colour(ctx, SHARED_ROW, ag_lists_transposed(ctx, pulled, m, NULL), n,
                   longest(pulled, NULL));
    for (int64_t i = 0; i < m; i++) chosen[i] = !chosen[i];
    *columns = colour(ctx, SHARED_ROW, ag_lists_transposed(ctx, e.rows, n, chosen), m,
                      longest(e.rows, chosen));
}
