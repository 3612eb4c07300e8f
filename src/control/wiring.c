/* Builds and runs a function with rearranged inputs and results, for the derivatives of a loop. */
#include "control/wiring.h"

#include "ops/rules.h"

/* The terms follow the sources in one array, which becomes the integers of the function. */
bool ag_wiring_begin(ag_wiring *w, ag_ctx *ctx, int sources, int most) {
    *w = (ag_wiring){.sources = sources};
    w->source = ag_scratch(ctx, sizeof(int64_t) * ((size_t)sources + 2 * (size_t)most));
    w->in = ag_scratch(ctx, sizeof *w->in * (size_t)most);
    if (w->source) w->term = (int64_t(*)[2])(w->source + sources);
    return w->source && w->in && !ctx->status;
}

int ag_wire_input(ag_wiring *w, ag_tensor *x, int place) {
    if (place != AG_NO_WIRE) w->source[place] = w->inputs;
    w->in[w->inputs] = x;
    return w->inputs++;
}

void ag_wire_result(ag_wiring *w, int result, int input) {
    w->term[w->results][0] = result;
    w->term[w->results++][1] = input;
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int sources = f->ints.count - 2 * f->results;
    AG_TEMPORARY(ctx, ag_tensor *, x, sources);
    AG_TEMPORARY(ctx, ag_tensor *, y, f->inner->results);
    if (!x || !y) return;
    for (int k = 0; k < sources; k++) x[k] = in.at[f->ints.at[k]];
    if (!ag_invoke(f->inner, ctx, (ag_list){x, sources}, y)) return;
    const int64_t *term = f->ints.at + sources;
    for (int k = 0; k < f->results; k++, term += 2)
        out[k] = ag_accumulate(term[0] == AG_NO_WIRE ? NULL : y[term[0]],
                               term[1] == AG_NO_WIRE ? NULL : in.at[term[1]]);
}

ag_fn *ag_wired(ag_ctx *ctx, ag_fn *inner, const ag_wiring *w) {
    static const ag_fn_kind kind = {.name = "scan", .invoke = invoke};
    ag_ints ints = {w->source, w->sources + 2 * w->results};
    return inner ? ag_fn_new(ctx, &kind, sizeof *inner, w->results, inner, ints) : NULL;
}
