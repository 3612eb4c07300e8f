/* Implements trial.h. */
#include "trial.h"

#include "fences.h"
#include "support/fuzz.h"

#include <inttypes.h>
#include <math.h>

/* Sizes on both sides of the widths of vectors, and of what plans call a short axis. */
static int64_t some_width(rng *r) {
    return RANDOM_ITEM(r, ((int[]){1, 2, 3, 3, 4, 7, 8, 16, 17, 32, 33, 64}));
}

/* Sets a shape of about so many elements, and returns its rank. */
static int draw_shape(rng *r, int64_t elements, int64_t *shape) {
    int rank = RANDOM_ITEM(r, ((int[]){1, 2, 2, 2, 2, 3, 3, 4}));
    int longest = random_chance(r, 0.6) ? 0 : (int)random_int(r, 0, rank - 1);
    bool is_grid = random_chance(r, 0.3);
    for (int d = rank - 1, left = rank; d >= 0; d--) {
        if (d == longest) continue;
        int64_t side = (int64_t)(pow((double)elements, 1.0 / left--) * random_real(r, 0.7, 1.4));
        shape[d] = is_grid ? side : some_width(r);
        if (shape[d] < 1 || shape[d] > elements) shape[d] = 1;
        elements /= shape[d];
    }
    /* Passes that cut rows into blocks meet whole numbers of them too. */
    shape[longest] = elements > 256 && random_chance(r, 0.25) ? elements / 256 * 256 : elements;
    return rank;
}

static void draw_program(trial *t, rng *r, int most_steps) {
    static const struct {
        int64_t least, most;
    } elements[] = {[TINY] = {1, 40}, [MEDIUM] = {100, 6000}, [LARGE] = {17000, 130000}};
    t->size = RANDOM_ITEM(r, ((size_class[]){TINY, TINY, TINY, MEDIUM, MEDIUM, LARGE, LARGE}));
    const char *asked = getenv("AG_FUZZ_SIZE");
    if (asked) t->size = *asked == 't' ? TINY : *asked == 'm' ? MEDIUM : LARGE;
    int64_t shape[AG_MAX_RANK];
    int rank = draw_shape(r, random_int(r, elements[t->size].least, elements[t->size].most), shape);
    t->options.dtype = random_chance(r, 0.4) ? AG_F32 : AG_F64;
    t->options.steps = (int)fmin((double)random_int(r, 2, t->size == LARGE ? 16 : 28), most_steps);
    t->options.smooth = random_chance(r, t->options.dtype == AG_F32 ? 0.7 : 0.3);
    t->options.strided = random_chance(r, 0.2);
    t->p = random_model(ag_ctx_new(NULL), random_bits(r), t->options, (ag_ints){shape, rank});
}

static void draw_routes(trial *t, rng *r) {
    /* The last ones cost a pass for each element. */
    static const char *const routes[][MOST_ROUTES] = {
        {""},        {""},   {"f"},  {"", "f"}, {"r"}, {"", "r"}, {"", "r"}, {"", "r"},
        {"r", "rf"}, {"rR"}, {"ff"}, {"fr"},    {"3"}, {"F"},     {"B"}};
    enum { ALL = sizeof routes / sizeof *routes, OF_JACOBIANS = 2 };
    int64_t chosen = random_int(r, 0, ALL - 1 - (t->size == TINY ? 0 : OF_JACOBIANS));
    for (int k = 0; k < MOST_ROUTES && (t->route[k] = routes[chosen][k]); k++)
        t->of_route[k] = route_function(&t->p, t->route[k], t->stages[k]);
    t->differentiates = routes[chosen][0][0] || routes[chosen][1];
    bool has_lanes = random_chance(r, t->size == TINY ? 0.4 : t->size == MEDIUM ? 0.15 : 0);
    int lanes = RANDOM_ITEM(r, ((int[]){1, 2, 5, 8, 19, 70, 300}));
    t->lanes = !has_lanes ? 0 : t->size == TINY && chosen < ALL - OF_JACOBIANS ? lanes : 3;
}

static void draw_arguments(trial *t, rng *r) {
    const program *p = &t->p;
    tensors *all = &t->arguments;
    *all = joined(program_inputs(p), AG_EMPTY);
    bool varies[MAX_ARGUMENTS] = {false};
    for (int k = 0; k < p->wrt_count; k++) {
        varies[p->wrt[k]] = true;
        all->at[all->count++] = random_like(r, p->inputs[p->wrt[k]]);
    }
    /* A cotangent of ones is that of a sum. */
    bool sums = random_chance(r, 0.25);
    ag_tensor *y = program_result(p, program_inputs(p));
    all->at[all->count++] =
        sums ? ag_broadcast_to(ag_ones(p->ctx, ag_dtype_of(y), AG_SCALAR), ag_shape_of(y))
             : random_like(r, y);
    for (int k = 0; k < all->count; k++) {
        t->captured[k] = k == all->count - 1 ? sums : !varies[k] && random_chance(r, 0.35);
        t->axis[k] = AG_UNMAPPED;
        if (!t->lanes || t->captured[k] || (k && random_chance(r, 0.5))) continue;
        t->axis[k] = ag_rank(all->at[k]) && random_chance(r, 0.3);
        all->at[k] = random_batch(r, all->at[k], t->lanes);
        if (t->axis[k]) all->at[k] = ag_copy(ag_transpose(all->at[k], 0, 1));
    }
}

/* Ties, kinks and the conventions about infinities, and so the careful paths of unrolled code. */
static void plant_special_values(trial *t, rng *r) {
    t->special = RANDOM_ITEM(r, ((double[]){0, 0, 1, INFINITY, -INFINITY, NAN}));
    /* An infinite tangent that meets a slope of 0 may give the true derivative or NaN. */
    if (isinf(t->special) && t->differentiates) t->special = 0;
    ag_tensor **x = &t->arguments.at[0];
    double share = isfinite(t->special) ? 0.3 : 1.5 / (double)ag_count(*x);
    ag_write(*x, ag_masked_fill(*x, ag_lt(random_like(r, *x), 2 * share - 1), t->special));
}

trial *trial_new(uint64_t seed, int most_steps) {
    trial *t = calloc(1, sizeof *t);
    REQUIRE(t, "no memory");
    rng r = {t->seed = seed};
    r.state = random_bits(&r);
    t->threads = (int)random_int(&r, 1, MOST_THREADS);
    draw_program(t, &r, most_steps);
    if (!ag_status(t->p.ctx)) draw_routes(t, &r);
    if (!ag_status(t->p.ctx)) draw_arguments(t, &r);
    t->has_special = !ag_status(t->p.ctx) && random_chance(&r, 0.25);
    if (t->has_special) plant_special_values(t, &r);
    return t;
}

void trial_free(trial *t) {
    ag_ctx_free(t->p.ctx);
    program_free(&t->p);
    free(t);
    unmap_all_fences();
}

void trial_print(FILE *stream, const trial *t) {
    fprintf(stream, "seed %" PRIu64 ", threads %d, lanes %d%s, routes", t->seed, t->threads,
            t->lanes, t->options.strided ? ", strided" : "");
    for (int k = 0; k < MOST_ROUTES && t->route[k]; k++) fprintf(stream, " \"%s\"", t->route[k]);
    fprintf(stream, " by %s, captured", ints_text(program_wrt(&t->p)).text);
    for (int k = 0; k < t->arguments.count; k++)
        if (t->captured[k]) fprintf(stream, " %d", k);
    fputs(", mapped", stream);
    for (int k = 0; k < t->arguments.count; k++)
        if (t->axis[k] != AG_UNMAPPED) fprintf(stream, " %d", k);
    if (t->has_special) fprintf(stream, ", with %g in r0", t->special);
    fputs(":\n", stream);
    program_print(stream, &t->p);
}

tensors trial_inputs(const bound_trial *b) {
    tensors in = {.count = 0};
    for (int k = 0; k < b->arguments.count; k++)
        if (!b->t->captured[k]) in.at[in.count++] = b->arguments.at[k];
    return in;
}

static void all_routes(ag_list in, ag_tensor **out, void *user) {
    const bound_trial *b = user;
    tensors all = b->arguments;
    for (int k = 0, next = 0; k < all.count; k++)
        if (!b->t->captured[k]) all.at[k] = in.at[next++];
    for (int k = 0; k < MOST_ROUTES && b->t->route[k]; k++) {
        tensors results = call_all(b->t->of_route[k], list_of(&all));
        for (int j = 0; j < results.count; j++) *out++ = results.at[j];
    }
}

ag_fn *trial_function(bound_trial *b) {
    const trial *t = b->t;
    int results = ag_result_count(t->of_route[0]) + ag_result_count(t->of_route[1]), inputs = 0;
    ag_fn *f = ag_function_n(t->p.ctx, all_routes, results, (void *)b);
    int64_t axis[MAX_ARGUMENTS];
    for (int k = 0; k < t->arguments.count; k++)
        if (!t->captured[k]) axis[inputs++] = t->axis[k];
    return t->lanes ? ag_vmap(f, (ag_ints){axis, inputs}) : f;
}
