/* Implements short_assembly.h: gives each element of each part's row to a shuffle. */
#include "ops/short_assembly.h"

#include "backend/interpret/map.h"
#include "core/view.h"
#include "kernels/row_shuffle.h"

#include <string.h>

#define WORD 4
/* Below these, finding the shuffles or storing row by row costs more than it saves. */
#define FEWEST_ROWS 256
#define FEWEST_WORDS 5

typedef struct {
    ag_row_shuffle job;
    const void *memory[AG_MOST_SHUFFLES]; /* the block that each shuffle reads */
} builder;

static uint16_t words_from(int64_t first, int64_t count) {
    return (uint16_t)(((1U << count) - 1) << first);
}

/* Moves or extends the window over the `words` words at `from`. False if it would be too long. */
static bool widen_window(ag_shuffle *s, const char *from, int64_t words) {
    int64_t first = (from - s->window) / WORD, moved = ag_max64(-first, 0);
    int64_t end = ag_max64(first + words, s->reads ? 32 - __builtin_clz(s->reads) : 0);
    if (end + moved > AG_SHUFFLED_WORDS) return false;
    s->window -= moved * WORD;
    s->reads = (uint16_t)(s->reads << moved) | words_from(first + moved, words);
    for (int w = 0; w < AG_SHUFFLED_WORDS; w++) s->pick[w] += (int32_t)moved;
    return true;
}

/* Brings the element of `part` at `from`, in its first row, to column `column`. */
static bool take_element(builder *b, const ag_tensor *part, int64_t row_bytes, const char *from,
                         int64_t column) {
    const int64_t words = ag_dtype_size(part->dtype) / WORD;
    const uint16_t place = words_from(column * words, words);
    ag_row_shuffle *job = &b->job;
    /* The terms of a column keep their order. */
    int k = job->shuffles;
    while (k > 0 && !(job->shuffle[k - 1].writes & place)) k--;
    const bool adds = k > 0;
    if (adds && !ag_is_floating(part->dtype)) return false;
    if (!adds && !row_bytes && !memcmp(from, (char[16]){0}, (size_t)(words * WORD))) return true;
    for (; k < AG_MOST_SHUFFLES; k++) {
        ag_shuffle *s = &job->shuffle[k];
        if (k == job->shuffles) {
            *s = (ag_shuffle){.window = from, .row_bytes = row_bytes};
            b->memory[job->shuffles++] = part->memory;
        }
        if (b->memory[k] != part->memory || s->row_bytes != row_bytes ||
            (from - s->window) % WORD || !widen_window(s, from, words))
            continue;
        for (int64_t w = 0; w < words; w++)
            s->pick[column * words + w] = (int32_t)((from - s->window) / WORD + w);
        s->writes |= place;
        if (adds) s->adds |= place;
        return true;
    }
    return false;
}

static bool take_part(builder *b, const ag_tensor *part, const ag_axis_map *map, ag_type whole) {
    const int last = whole.rank - 1;
    const bool has_row = map[last].axis == last;
    if (!part->count) return true;
    if (part->rank != last + has_row || (!has_row && map[last].axis >= 0)) return false;
    for (int d = 0; d < last; d++)
        if (map[d].axis != d || map[d].step != 1 || part->shape[d] != whole.shape[d]) return false;
    const int64_t size = ag_dtype_size(whole.dtype);
    int64_t row;
    if (!ag_walks_as_one(&part->array, part->type, 0, last, &row)) return false;
    for (int64_t k = 0; k < (has_row ? part->shape[last] : 1); k++) {
        const char *from = part->data + (has_row ? k * part->stride[last] * size : 0);
        if (!take_element(b, part, row * size, from, map[last].start + k * map[last].step))
            return false;
    }
    return true;
}

bool ag_assemble_by_shuffles(const ag_step *step, const ag_tensor *whole) {
    ag_range_task *run = ag_row_shufflers()->run;
    if (!run || whole->count < FEWEST_ROWS || whole->dtype == AG_BOOL) return false;
    const int64_t length = whole->shape[whole->rank - 1], rows = whole->count / length;
    const int64_t words = length * ag_dtype_size(whole->dtype) / WORD;
    if (rows < FEWEST_ROWS || words < FEWEST_WORDS || words > AG_SHUFFLED_WORDS) return false;
    builder b = {.job = {.words = (int)words,
                         .adds_doubles = ag_real_dtype(whole->dtype) == AG_F64,
                         .out = whole->data}};
    for (int k = 0; k < step->in.count; k++)
        if (!take_part(&b, step->in.at[k], ag_assembly_map(step->attr, whole->rank, k),
                       whole->type))
            return false;
    ag_parallel_for(rows, ag_threads_for(whole->count), run, &b.job);
    return true;
}
