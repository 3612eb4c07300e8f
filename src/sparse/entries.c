/* From a graph of unions to the entries of a matrix, by a search from each row or each column.
 *
 * The rows that reach a union all meet in a column, so they need different colours. A search from
 * every row thus costs at most the graph times the products of reverse mode, and one from every
 * column the same for forward mode. The two race, and the cheaper one wins. */
#include "sparse/structure.h"

/* Searches from rows may cost this many times the graph before those from columns join in. */
#define HEAD_START 8

/* Searches from the nodes `first`, `first` + 1, ... for those from `goal` on, of which there are
 * `goals`. */
typedef struct {
    const ag_lists *graph;
    int64_t first, goal, goals;
    ag_lists *found;
    int32_t *seen, *stack;
    int64_t work;
} search;

static search search_begin(ag_ctx *ctx, const ag_lists *graph, int64_t first, int64_t goal,
                           int64_t goals) {
    size_t bytes = graph ? sizeof(int32_t) * (size_t)graph->count : 0;
    return (search){graph,
                    first,
                    goal,
                    goals,
                    ag_lists_new(ctx),
                    ag_scratch(ctx, bytes),
                    ag_scratch(ctx, bytes),
                    0};
}

/* Adds the goals that `start` reaches to the open list. */
static void search_from(search *s, int32_t start) {
    int32_t *top = s->stack;
    for (*top++ = start; top > s->stack;) {
        int32_t node = *--top;
        s->work += 1 + ag_list_length(s->graph, node);
        AG_EACH_ITEM (next, s->graph, node) {
            if (s->seen[*next] == start) continue;
            s->seen[*next] = start;
            if (*next >= s->goal && *next < s->goal + s->goals)
                ag_lists_add(s->found, *next - s->goal);
            else
                *top++ = *next;
        }
    }
}

static int64_t count_from(search *s, int32_t start) {
    int64_t before = s->found->size;
    search_from(s, start);
    int64_t count = s->found->size - before;
    s->found->size = before;
    return count;
}

/* The entries that pass through the largest union: a bound that refuses a dense matrix early. */
static int64_t entries_at_least(search *down, search *up) {
    int32_t largest = 0;
    for (int32_t node = 0; node < down->first; node++)
        if (ag_list_length(down->graph, node) > ag_list_length(down->graph, largest))
            largest = node;
    return largest ? count_from(down, largest) * count_from(up, largest) : 0;
}

/* The edges that lead to some row, reversed. */
static const ag_lists *users_of(ag_ctx *ctx, const ag_lists *graph, int64_t first_row) {
    bool *used = ag_scratch(ctx, (size_t)graph->count);
    if (!used) return NULL;
    for (int64_t node = graph->count - 1; node >= 0; node--) {
        used[node] = used[node] || node >= first_row;
        if (used[node])
            AG_EACH_ITEM (member, graph, node) used[*member] = true;
    }
    return ag_lists_transposed(ctx, graph, graph->count, used);
}

/* The transpose of a list for each row, if `*by_rows` is set, or else of one for each column. */
static ag_lists *race(ag_ctx *ctx, const char *op, const ag_structure *s, int64_t most,
                      bool *by_rows) {
    int64_t first_row = s->graph->count - s->rows;
    search down = search_begin(ctx, s->graph, first_row, AG_FIRST_VARIABLE, s->columns), up = {0};
    int64_t head_start = HEAD_START * (s->graph->count + s->graph->size);
    while (!ctx->status) {
        *by_rows = down.found->count == s->rows;
        if (*by_rows || (up.found && up.found->count == s->columns)) {
            const search *winner = *by_rows ? &down : &up;
            return ag_lists_transposed(ctx, winner->found, winner->goals, NULL);
        }
        search *turn = down.work <= head_start + up.work ? &down : &up;
        int64_t entries;
        if (turn->found) {
            search_from(turn, (int32_t)(turn->first + turn->found->count));
            ag_lists_close(turn->found);
            entries = turn->found->size;
        } else {
            up = search_begin(ctx, users_of(ctx, s->graph, first_row), AG_FIRST_VARIABLE, first_row,
                              s->rows);
            if (!up.graph || ctx->status) break;
            entries = entries_at_least(&down, &up);
        }
        if (entries > most)
            ag_error(ctx, AG_ERROR_LIMIT, op, AG_EMPTY,
                     "the %lld by %lld matrix is past the limit of %lld entries",
                     (long long)s->rows, (long long)s->columns, (long long)most);
    }
    return NULL;
}

static ag_lists *merged(ag_ctx *ctx, const ag_lists *a, const ag_lists *b) {
    ag_lists *both = ag_lists_new(ctx);
    for (int64_t k = 0; both && k < a->count; k++) {
        int64_t j = b->start[k], end = b->start[k + 1];
        AG_EACH_ITEM (at, a, k) {
            for (; j < end && b->item[j] <= *at; j++)
                if (b->item[j] < *at) ag_lists_add(both, b->item[j]);
            ag_lists_add(both, *at);
        }
        for (; j < end; j++) ag_lists_add(both, b->item[j]);
        ag_lists_close(both);
    }
    return both;
}

ag_entries ag_find_entries(ag_ctx *ctx, const char *op, const ag_structure *structure,
                           bool symmetric, int64_t most) {
    size_t height = ctx->height;
    bool by_rows = true;
    ag_lists *one = ag_retain(race(ctx, op, structure, most, &by_rows));
    ag_unwind(ctx, height, AG_EMPTY);
    ag_lists *other = ag_lists_transposed(ctx, ag_own(ctx, one),
                                          by_rows ? structure->rows : structure->columns, NULL);
    if (other && symmetric) one = other = merged(ctx, one, other);
    if (ctx->status) return (ag_entries){0};
    return by_rows ? (ag_entries){other, one} : (ag_entries){one, other};
}
