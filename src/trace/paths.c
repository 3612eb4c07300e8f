/* Implements paths.h. */
#include "trace/paths.h"

#include "ops/rules.h"
#include "sparse/structure.h"

/* A block. As a sparse function's assumption it has no schedule, and only asks for runs on values.
 */
typedef struct {
    ag_assumption link;
    ag_code_identity code;
    ag_schedule *schedule; /* a reference */
} path;

static void release_path(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((path *)block)->link.next);
    ag_release(ctx, ((path *)block)->schedule);
}

/* The first path of this code in a list. */
static const path *find(const ag_assumption *link, ag_code_identity code) {
    for (; link; link = link->next) {
        const path *p = (const path *)link;
        if (ag_header_of(p)->finalize == release_path && p->code.run == code.run &&
            p->code.user == code.user && p->code.results == code.results)
            return p;
    }
    return NULL;
}

static void add_path(ag_ctx *ctx, ag_assumption **list, ag_code_identity code, ag_schedule *s) {
    path *p = ag_block_new(ctx, sizeof *p, release_path);
    if (p) *p = (path){{*list}, code, ag_retain(s)}, *list = &p->link;
}

void ag_note_path(ag_ctx *ctx, ag_code_identity code, ag_schedule *s) {
    if (ctx->status || !ag_must_guard(ctx) || !find(ctx->assumptions->first, code)) return;
    if (!s) {
        ag_error(ctx, AG_ERROR_STATE, "traced_function", AG_EMPTY,
                 "a plan cannot check the sparsity pattern of a branch whose inputs it learns only "
                 "when it runs; use ag_where, or ag_scalar_function");
        return;
    }
    const path *p = find(ctx->assumptions->seen, code);
    while (p && p->schedule->digest != s->digest) p = find(p->link.next, code);
    if (!p) add_path(ctx, &ctx->assumptions->seen, code, s);
}

static bool takes(const ag_schedule *s, ag_list in) {
    bool fits = s->inputs == in.count;
    for (int k = 0; fits && k < in.count; k++) fits = s->step.at[k].length == in.at[k]->count;
    return fits;
}

ag_tensor *ag_depend_as_paths_do(ag_ctx *ctx, ag_code_identity code, ag_list in) {
    ag_assumptions *assumptions = ctx->assumptions;
    if (ctx->status || !assumptions || !ag_may_assume_about(in)) return NULL;
    if (assumptions->stage == AG_ASKING && !find(assumptions->first, code))
        add_path(ctx, &assumptions->first, code, NULL);
    ag_tensor *sum = NULL;
    for (const path *p = find(assumptions->seen, code); p; p = find(p->link.next, code))
        if (takes(p->schedule, in))
            sum = ag_accumulate(sum, ag_replay_schedule(ctx, p->schedule, in.at));
    return sum;
}
