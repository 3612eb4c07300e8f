/* Calls generated C through the interface of CasADi's user guide, "API of the generated code". */
#include "generated.h"

#include "support/compare.h"

#include <dlfcn.h>

/* Room for `count` items of at most 8 bytes each. */
static void *work_space(ag_ctx *ctx, int64_t count) {
    return (void *)ag_data(ag_zeros(ctx, AG_I64, AG_SHAPE(count + 1)));
}

generated generated_open(ag_ctx *ctx, const char *path, ag_list in, int result_count) {
    generated g = {.library = dlopen(path, RTLD_NOW)};
    int (*work)(int64_t *, int64_t *, int64_t *, int64_t *) = NULL;
    if (g.library) {
        g.function = dlsym(g.library, "peer");
        g.sparsity_out = dlsym(g.library, "peer_sparsity_out");
        work = dlsym(g.library, "peer_work");
    }
    if (!g.function || !g.sparsity_out || !work) {
        ag_fail(ctx, say("cannot load the peer: %s", dlerror()).text);
        return g;
    }
    int64_t in_count, out_count, integer_count, real_count;
    work(&in_count, &out_count, &integer_count, &real_count);
    g.in = work_space(ctx, in_count);
    g.out = work_space(ctx, out_count);
    g.integers = work_space(ctx, integer_count);
    g.reals = work_space(ctx, real_count);
    if (ag_status(ctx)) return g;
    for (int k = 0; k < in.count; k++) g.in[k] = ag_data(in.at[k]);
    for (int k = 0; k < result_count; k++)
        g.out[k] = work_space(ctx, generated_pattern(&g, k).count);
    return g;
}

void generated_close(generated *g) {
    if (g->library) dlclose(g->library);
}

void generated_call(void *user) {
    const generated *g = user;
    g->function(g->in, g->out, g->integers, g->reals, 0);
}

/* CasADi lists the counts of rows and of columns, the start of each column, and each entry's row.
 * The peers give transposes, so its columns are our rows. */
ag_pattern generated_pattern(const generated *g, int result) {
    const int64_t *list = g->sparsity_out(result), rows = list[1], *row_start = list + 2;
    return (ag_pattern){.rows = rows,
                        .columns = list[0],
                        .count = row_start[rows],
                        .row_start = row_start,
                        .column = row_start + rows + 1};
}
