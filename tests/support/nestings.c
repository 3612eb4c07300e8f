#include "nestings.h"

#include "random.h"
#include "routes.h"

#include <math.h>
#include <string.h>

enum { LANES = 3, LONGEST = 3 };

typedef struct {
    ag_fn *f, *reference;
    tensors in;
    int64_t wrt[MAX_ARGUMENTS];
    int varied;
} nesting;

static void add_seed(nesting *n, rng *r, ag_tensor *like) {
    bool floating = is_floating(ag_dtype_of(like));
    if (floating) n->wrt[n->varied++] = n->in.count;
    n->in.at[n->in.count++] = floating ? random_like(r, like) : like;
}

static void differentiate(nesting *n, rng *r, bool reverse) {
    ag_ints wrt = {n->wrt, n->varied};
    if (reverse) {
        tensors results = call_all(n->reference, list_of(&n->in));
        for (int k = 0; k < results.count; k++) add_seed(n, r, results.at[k]);
    } else {
        for (int k = 0; k < wrt.count; k++) add_seed(n, r, n->in.at[wrt.at[k]]);
    }
    n->f = (reverse ? ag_vjp : ag_jvp)(n->f, wrt);
    n->reference = (reverse ? ag_vjp : ag_jvp)(n->reference, wrt);
}

/* Lanes stay near the given point, and so inside the function's domain. */
static void map(nesting *n, rng *r) {
    int64_t axes[MAX_ARGUMENTS], certain = random_int(r, 0, n->in.count - 1);
    for (int k = 0; k < n->in.count; k++) {
        axes[k] = k == certain || random_chance(r, 0.5) ? 0 : AG_UNMAPPED;
        if (axes[k]) continue;
        ag_tensor *x = n->in.at[k], *lane[LANES];
        for (int j = 0; j < LANES; j++)
            lane[j] = is_floating(ag_dtype_of(x)) ? ag_add(x, ag_mul(0.02, random_like(r, x))) : x;
        n->in.at[k] = ag_stack((ag_list){lane, LANES}, 0);
    }
    n->f = ag_vmap(n->f, (ag_ints){axes, n->in.count});
    n->reference = ag_vmap(n->reference, (ag_ints){axes, n->in.count});
}

phrase nesting_difference(ag_fn *f, ag_fn *reference, ag_list in, ag_ints wrt, const char *stages,
                          double tolerance) {
    ag_ctx *ctx = ag_context_of(in.at[0]);
    if (ag_status(ctx)) return say("before \"%s\": %s", stages, ag_message(ctx));
    ag_mark mark = ag_mark_now(ctx);
    rng r = {1};
    nesting n = {f, reference, joined(in, AG_EMPTY), .varied = wrt.count};
    memcpy(n.wrt, wrt.at, sizeof *wrt.at * (size_t)wrt.count);
    for (const char *stage = stages; *stage; stage++) r.state = r.state * 131 + (uint64_t)*stage;
    for (const char *stage = stages; *stage && !ag_status(ctx); stage++) {
        if (*stage == 'c') n.f = ag_compile(n.f);
        if (*stage == 'm') map(&n, &r);
        if (*stage == 'f' || *stage == 'r') differentiate(&n, &r, *stage == 'r');
    }
    tensors expected = call_all(n.reference, list_of(&n.in)), got = call_all(n.f, list_of(&n.in));
    phrase why = ag_status(ctx) ? say("\"%s\": %s", stages, ag_message(ctx)) : (phrase){""};
    double least = 0;
    for (int k = 0; k < expected.count && !why.text[0]; k++)
        least = fmax(least, 1e-3 * largest_part(expected.at[k]));
    for (int k = 0; k < expected.count && !why.text[0]; k++) {
        double scale = fmax(largest_part(expected.at[k]), least);
        why = difference(got.at[k], expected.at[k], 0, tolerance * scale);
        if (why.text[0]) why = say("\"%s\", result %d: %s", stages, k, why.text);
    }
    ag_collect(mark, AG_EMPTY);
    return why;
}

static phrase extend(const nesting *n, const char *stages, int order, double tolerance) {
    phrase why = {""};
    for (int compiled = 0; compiled < 2 && !why.text[0]; compiled++)
        why = nesting_difference(n->f, n->reference, list_of(&n->in), (ag_ints){n->wrt, n->varied},
                                 say("%s%s", stages, compiled ? "c" : "").text, tolerance);
    for (const char *next = order ? "mfr" : "m"; *next && !why.text[0]; next++)
        if (strlen(stages) < LONGEST)
            why = extend(n, say("%s%c", stages, *next).text, order - (*next != 'm'), tolerance);
    return why;
}

phrase any_nesting_difference(ag_fn *f, ag_fn *reference, ag_list in, ag_ints wrt, int order,
                              double tolerance) {
    nesting n = {f, reference, joined(in, AG_EMPTY), .varied = wrt.count};
    memcpy(n.wrt, wrt.at, sizeof *wrt.at * (size_t)wrt.count);
    return extend(&n, "", order, tolerance);
}
