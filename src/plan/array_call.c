/* The short way from ag_call_arrays to a plan. A solver's callback may be a few dozen instructions,
 * which wrapping its arrays as tensors would cost several times over. Whatever is unusual, every
 * error in the arguments included, is left to the general call. */
#include "core/write.h"
#include "plan/cache.h"
#include "plan/compile.h"

/* Arrays are compared each with each. */
#define MOST_ARRAYS 12

/* A plan writes rows. Up to this many numbers go through the stack into column-major outputs. */
#define MOST_STAGED 512

static bool is_array_type(ag_type type) {
    return type.rank < 0 ||
           (type.dtype == AG_F64 && type.rank <= AG_MOST_ARRAY_AXES && ag_elements(type) > 0);
}

void ag_remember_for_arrays(ag_compiled *self, ag_list in, ag_plan_entry *e) {
    const ag_plan *plan = e->plan;
    bool suits = !e->calls_user && plan->inputs + plan->results <= MOST_ARRAYS;
    for (int k = 0; suits && k < AG_RECENT_PLANS; k++) suits = self->for_arrays[k] != e;
    for (int k = 0; suits && k < in.count; k++) {
        const ag_tensor *x = ag_current(in.at[k]);
        suits = is_array_type(x->type) && !x->weak;
    }
    for (int k = 0; suits && k < plan->results; k++) suits = is_array_type(plan->result[k]);
    if (!suits) return;
    ag_release(self->fn.ctx, self->for_arrays[AG_RECENT_PLANS - 1]);
    for (int k = AG_RECENT_PLANS - 1; k > 0; k--) self->for_arrays[k] = self->for_arrays[k - 1];
    self->for_arrays[0] = ag_retain(e);
}

/* Whether an array has this shape. If so, sets the memory that it takes. */
static inline bool fits(const double *data, int rank, const int64_t *shape, const int64_t *wanted,
                        ag_span *span) {
    int64_t count = 1;
    for (int d = 0; d < rank; count *= shape[d++])
        if (shape[d] != wanted[d]) return false;
    *span = (ag_span){(uintptr_t)data, (uintptr_t)data + sizeof *data * (size_t)count};
    return data && span->begin % sizeof *data == 0;
}

static inline bool is_staged(const ag_output *y) {
    return y->column_major && y->rank > 1 && y->data;
}

static inline bool has_strides(const ag_input *x, const int64_t *stride) {
    int64_t dense_stride = 1;
    for (int k = 0; k < x->rank; k++) {
        int d = x->column_major ? k : x->rank - 1 - k;
        if (stride[d] != dense_stride && x->shape[d] != 1) return false;
        dense_stride *= x->shape[d];
    }
    return true;
}

/* Also adds to `staged` the numbers in column-major outputs. */
static inline bool suits_arrays(const ag_plan_entry *e, ag_inputs in, ag_outputs out,
                                size_t *staged) {
    const ag_plan *plan = e->plan;
    if (in.count != plan->inputs) return false;
    ag_span span[MOST_ARRAYS];
    const int64_t *word = e->word;
    int count = 0;
    for (const ag_input *x = in.at; count < in.count; word += 1 + 2 * x->rank, x++)
        if ((unsigned)x->rank > AG_MOST_ARRAY_AXES ||
            word[0] != ag_signature_word(x->rank, false, AG_F64) ||
            !fits(x->data, x->rank, x->shape, word + 1, &span[count++]) ||
            !has_strides(x, word + 1 + x->rank))
            return false;
    for (int k = 0; k < out.count; k++) {
        const ag_output *y = &out.at[k];
        if (!y->data && plan->result[k].rank < 0) continue;
        if (y->rank < 0 || y->rank != plan->result[k].rank ||
            !fits(y->data, y->rank, y->shape, plan->result[k].shape, &span[count]))
            return false;
        for (int j = 0; j < count; j++)
            if (ag_spans_overlap(span[j], span[count])) return false;
        for (const ag_live_input *x = plan->live; x; x = x->next)
            if (ag_spans_overlap(ag_span_of(x->view), span[count])) return false;
        if (is_staged(y)) *staged += (span[count].end - span[count].begin) / sizeof(double);
        count++;
    }
    return *staged <= MOST_STAGED &&
           ((!plan->captures && !e->dependencies) || ag_entry_is_current(e));
}

/* Gives the end of the rows. */
static const double *copy_to_columns(const double *rows, const ag_output *y) {
    int64_t first = y->shape[0], middle = y->rank == 3 ? y->shape[1] : 1,
            last = y->shape[y->rank - 1];
    for (int64_t i = 0; i < first; i++)
        for (int64_t j = 0; j < middle; j++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the plan has written them
            for (int64_t k = 0; k < last; k++) y->data[i + first * (j + middle * k)] = *rows++;
    return rows;
}

/* `result` has the places of the plan's results. */
__attribute__((noinline)) static void run_staged(const ag_plan *plan, ag_ctx *ctx, char *workspace,
                                                 char **result, ag_outputs out) {
    double stage[MOST_STAGED], *vacant = stage;
    for (int k = 0; k < out.count; k++) {
        if (!is_staged(&out.at[k])) continue;
        result[k] = (char *)vacant;
        vacant += ag_elements(plan->result[k]);
    }
    if (!ag_plan_run_steps(plan, ctx, workspace)) return;
    const double *rows = stage;
    for (int k = 0; k < out.count; k++)
        if (is_staged(&out.at[k])) rows = copy_to_columns(rows, &out.at[k]);
}

bool ag_run_plan_on_arrays(ag_fn *f, ag_inputs in, ag_outputs out) {
    ag_ctx *ctx = f->ctx;
    if (!ag_is_compiled(f) || !ag_plans_can_run(ctx) || out.count != f->results || !in.at ||
        !out.at)
        return false;
    ag_plan_entry *const *recent = ((ag_compiled *)f)->for_arrays;
    for (int k = 0; k < AG_RECENT_PLANS && recent[k]; k++) {
        size_t staged = 0;
        if (!suits_arrays(recent[k], in, out, &staged)) continue;
        const ag_plan *plan = recent[k]->plan;
        char *workspace = ag_take_workspace(plan, ctx);
        if (!workspace) return true;
        bool doubted = plan->path && ag_doubt_path(true);
        char **data = ag_plan_bind(plan, workspace);
        for (int j = 0; j < in.count; j++) *data++ = (char *)in.at[j].data;
        for (int j = 0; j < out.count; j++) data[j] = (char *)out.at[j].data;
        if (staged)
            run_staged(plan, ctx, workspace, data, out);
        else
            ag_plan_run_steps(plan, ctx, workspace);
        ag_return_workspace(ctx, workspace);
        if (!plan->path || !ag_took_wrong_path(ctx, doubted)) return true;
    }
    return false;
}
