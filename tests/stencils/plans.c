/* What plans make of stencils. A result cannot show a copy, so these tests read the printed plan.
 */
#include "backend/native/native.h"
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(stencil_plans);

static void append(phrase *to, const char *word) {
    size_t used = strlen(to->text);
    snprintf(to->text + used, sizeof to->text - used, "%s%s", used ? " " : "", word);
}

/* The word for a line of a plan, or NULL. A loop is "flat" or "rows", a vertex that only moves
 * elements is a "copy", and a result says where it lies. */
static const char *word_for(const char *line, int64_t grid) {
    const char *loop = strstr(line, "loop over [");
    if (loop)
        return strchr(loop, ',')                                            ? "rows"
               : strtoll(loop + strlen("loop over ["), NULL, 10) < grid / 4 ? "small"
                                                                            : "flat";
    if (strstr(line, "result "))
        return strstr(line, "itself") ? "passed" : strstr(line, "over in") ? "over" : "new";
    if (strstr(line, "+= scatter_add")) return "source";
    if (strstr(line, "= scan(")) return "scan:";
    bool copies =
        strstr(line, "= cast(") || strstr(line, "= scatter_add(") || strstr(line, "= conv");
    return copies || (strchr(line, '=') && !strchr(line, '(')) ? "copy" : NULL;
}

/* Those words for the steps of the plan's scans, or for the plan itself if it has none. */
static phrase outline_of(ag_fn *f, ag_list in) {
    char *text = plan_text(ag_compile(f), in, AG_PLAN_TEXT), *rest;
    bool has_scan = strstr(text, "= scan(");
    phrase outline = {""};
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *word = word_for(line, ag_count(in.at[0]));
        if (word && (!has_scan || strspn(line, " ") > 4 || strstr(line, "= scan(")))
            append(&outline, word);
    }
    free(text);
    return outline;
}

static void expect_plan(ag_fn *f, ag_ints shape, const char *outline) {
    rng r = {1};
    ag_tensor *field = random_tensor(&r, ctx, AG_F64, shape, 0, 0.2);
    ag_list in = AG_LIST(field, random_like(&r, field));
    EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(f, in), 1e-10, 1e-10, "%s", outline);
    /* The masks take machine code. */
    phrase got = outline_of(f, in);
    if (ag_native_target()) cr_expect_str_eq(got.text, outline, "\"%s\"", got.text);
}

#define GRID AG_SHAPE(70, 61)

static ag_tensor *part(ag_tensor *x, int axis, int64_t front, int64_t back) {
    return ag_narrow(x, axis, front, ag_size(x, axis) - front - back);
}

static ag_tensor *window(ag_tensor *x, int down, int right) {
    return part(part(x, 0, 1 + down, 1 - down), 1, 1 + right, 1 - right);
}

static ag_tensor *inner_laplacian(ag_tensor *x) {
    ag_tensor *around = ag_add(ag_add(window(x, -1, 0), window(x, 1, 0)),
                               ag_add(window(x, 0, -1), window(x, 0, 1)));
    return ag_sub(around, ag_mul(4, window(x, 0, 0)));
}

/* The spellings of a Laplacian. */
typedef ag_tensor *spelling(ag_tensor *u);

static ag_tensor *by_zero_pads(ag_tensor *u) {
    return inner_laplacian(ag_pad(ag_pad(u, 0, 1, 1), 1, 1, 1));
}

static ag_tensor *by_edge_pads(ag_tensor *u) {
    return inner_laplacian(ag_pad_edge(ag_pad_edge(u, 0, 1, 1), 1, 1, 1));
}

static ag_tensor *by_interior(ag_tensor *u) {
    return ag_pad(ag_pad(inner_laplacian(u), 0, 1, 1), 1, 1, 1);
}

static ag_tensor *by_rolls(ag_tensor *u) {
    ag_tensor *sum = ag_mul(-2 * ag_rank(u), u);
    for (int d = 0; d < ag_rank(u); d++)
        sum = ag_add(sum, ag_add(ag_roll(u, 1, d), ag_roll(u, -1, d)));
    return sum;
}

static ag_tensor *by_convolution(ag_tensor *u) {
    ag_tensor *kernel = ag_reshape(REALS(0, 1, 0, 1, -4, 1, 0, 1, 0), AG_SHAPE(1, 1, 3, 3));
    ag_tensor *image = ag_unsqueeze(ag_unsqueeze(u, 0), 0);
    return ag_reshape(ag_conv2d(image, kernel, (ag_conv_options){.padding = {1, 1}}),
                      ag_shape_of(u));
}

/* (u; conductivity) -> u */
BODY(diffusing, ag_add(in.at[0], ag_mul(in.at[1], (*(spelling **)user)(in.at[0]))))

static ag_tensor *total_square(ag_tensor *x) { return ag_sum(ag_square(x), AG_ALL_AXES); }

static ag_tensor *heat_by_scan(ag_list in, void *laplacian) {
    ag_fn *scan = ag_scan(ag_function(ctx, diffusing, laplacian), (ag_scan_options){1, .steps = 5});
    return total_square(ag_eval(scan, AG_LIST(in.at[1], in.at[0])));
}

static ag_tensor *heat_by_c_loop(ag_list in, void *laplacian) {
    ag_tensor *u = in.at[1];
    for (int step = 0; step < 3; step++) u = diffusing(AG_LIST(u, in.at[0]), laplacian);
    return total_square(u);
}

/* A step is one sweep, and its adjoint two: the second gathers from the first. */
Test(stencil_plans, every_spelling_is_flat_sweeps_without_a_copy) {
    spelling *spellings[] = {by_zero_pads, by_edge_pads, by_interior, by_rolls, by_convolution};
    const char *scanned = "scan: flat new passed scan: flat flat over over";
    /* The sweep stores its result, and the first and last rows are then added to that. */
    const char *patched = "scan: flat new passed scan: flat flat copy small copy copy over over";
    for (int k = 0; k < 5; k++) {
        expect_plan(ag_grad(ag_function(ctx, heat_by_scan, &spellings[k]), AG_WRT(0)), GRID,
                    spellings[k] == by_edge_pads ? patched : scanned);
        expect_plan(ag_grad(ag_function(ctx, heat_by_c_loop, &spellings[k]), AG_WRT(0)), GRID,
                    "flat flat flat flat flat new");
    }
    expect_plan(ag_grad(ag_function(ctx, heat_by_scan, &spellings[3]), AG_WRT(0)),
                AG_SHAPE(15, 14, 13), scanned);
}

/* (u, previous u; speed) -> (next u, u; one row) */
static void leapfrog(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *u = in.at[0];
    ag_tensor *next = ag_add(ag_sub(ag_mul(2, u), in.at[1]), ag_mul(in.at[2], by_zero_pads(u)));
    next = ag_index_add(ag_reshape(next, AG_SHAPE(-1)), INTEGERS(200), REALS(1), 0);
    out[0] = ag_reshape(next, ag_shape_of(u));
    out[1] = u;
    out[2] = ag_at(out[0], 4);
}

static ag_tensor *wave(ag_list in, void *user) {
    ag_fn *scan = ag_scan(ag_function_n(ctx, leapfrog, 3, user), (ag_scan_options){2, .steps = 5});
    return total_square(ag_eval(scan, AG_LIST(in.at[1], in.at[1], in.at[0])));
}

/* The first copy only stores what its sweep has computed, and the second is the row. */
Test(stencil_plans, a_wave_has_two_arrays_and_its_source_in_place) {
    expect_plan(FN(wave), GRID, "scan: flat copy source small copy over passed new");
    expect_plan(ag_grad(FN(wave), AG_WRT(0)), GRID,
                "scan: flat copy source small copy over passed new passed "
                "scan: flat flat over over over");
}

/* The interior moves, and the border stays as it is. */
static ag_tensor *keeping_border(ag_list in, void *user) {
    (void)user;
    ag_tensor *u = in.at[1], *rows = part(u, 0, 1, 1);
    ag_tensor *y = ag_add(window(u, 0, 0), ag_mul(window(in.at[0], 0, 0), inner_laplacian(u)));
    y = ag_cat(AG_LIST(ag_narrow(rows, 1, 0, 1), y, part(rows, 1, ag_size(u, 1) - 1, 0)), 1);
    return ag_cat(AG_LIST(ag_narrow(u, 0, 0, 1), y, part(u, 0, ag_size(u, 0) - 1, 0)), 0);
}

static ag_tensor *difference_along_rows(ag_tensor *x) {
    return ag_sub(part(x, 1, 1, 0), part(x, 1, 0, 1));
}

BODY(flux_between_cells,
     difference_along_rows(ag_pad(ag_mul(part(in.at[0], 1, 1, 0), difference_along_rows(in.at[1])),
                                  1, 1, 1)))
BODY(residual, total_square(ag_sub(inner_laplacian(in.at[1]), window(in.at[0], 0, 0))))

/* A choice by a shifted mask. */
BODY(by_a_mask,
     ag_pad(ag_pad(ag_where(window(ag_gt(in.at[0], 0.1), 1, 1), inner_laplacian(in.at[1]), 0), 0, 1,
                   1),
            1, 1, 1))

Test(stencil_plans, work_on_an_interior_is_flat_too) {
    expect_plan(FN(by_a_mask), GRID, "flat new");
    expect_plan(FN(keeping_border), GRID, "flat new");
    expect_plan(FN(flux_between_cells), GRID, "flat flat new");
    expect_plan(ag_grad(FN(residual), AG_WRT(1)), GRID, "flat flat new");
}
