/* The rows of special functions, order, running ops, scatters, tables and rotations, and those of
 * the basic ops along each axis. */
#include "math_rows.h"

/* clang-format off */
#define ELEMENTS {"[64]", "[1000, 1000]", "[64, 32, 32]"}
#define BROADCAST {"[64]", "[1000, 1000]", "[64, 1, 32]"}
#define FEWER {"[64]", "[256, 256]", "[8, 32, 32]"}
#define FEWER_BROADCAST {"[64]", "[256, 256]", "[8, 1, 32]"}
#define OF_ONE(name, low, high) {name, "", {{REALS, low, high, ELEMENTS}}, 0}
#define OF_TWO(name, low, high, second_low, second_high)                                           \
    {name, "", {{REALS, low, high, ELEMENTS}, {REALS, second_low, second_high, BROADCAST}}, 0}
#define SHAPE_PARAMETER(kind) {kind, 0.2, 12, FEWER_BROADCAST}

/* The batched size has many short rows, or a few long columns. */
#define MATRICES {"[8, 8]", "[1000, 1000]", "[100000, 8]"}
#define SORTED_MATRICES {"[8, 8]", "[500, 500]", "[25000, 8]"}
#define VECTORS {"[64]", "[250000]", "[16, 16384]"}
#define EACH_AXIS(name, before, after, ...)                                                        \
    {name ":rows", before "-1" after, {__VA_ARGS__}, 0},                                           \
    {name ":columns", before "0" after, {__VA_ARGS__}, 0}
#define ALONG(name, more, ...) EACH_AXIS(name, "'axis': ", more, __VA_ARGS__)
#define ALONG_ALL(name, more, low, high, matrices)                                                 \
    ALONG(name, more, {REALS, low, high, matrices}),                                               \
    {name ":vector", "'axis': -1" more, {{REALS, low, high, VECTORS}}, 0}
#define ANY {REALS, -2, 2, MATRICES}
#define REDUCTION(name, more) EACH_AXIS(name, "'axes': [", "]" more, ANY)
#define INDEXED(name, ...)                                                                         \
    {name ":rows", "'axis': -1", {ANY, {INDICES, -1, 0, MATRICES}, __VA_ARGS__}, 0},               \
    {name ":columns", "'axis': 0", {ANY, {INDICES, 0, 0, MATRICES}, __VA_ARGS__}, 0}
#define MARGINS ", 'before': 2, 'after': 3"

#define POINTS {REALS, -0.1, 1.1, {"[16]", "[250000]", "[512, 512]"}}
#define KNOTS {"[8]", "[1000]", "[16]"}
#define TRIPLES {"[3]", "[100000, 3]", "[32, 32, 3]"}

const math_row function_rows[] = {
    OF_ONE("arithmetic.trunc", -9, 9), OF_ONE("arithmetic.sinc", -9, 9),
    OF_ONE("arithmetic.logit", 0.01, 0.99), OF_ONE("arithmetic.log1mexp", -4, -0.01),
    OF_TWO("arithmetic.fmod", -9, 9, 0.5, 2), OF_TWO("arithmetic.remainder", -9, 9, 0.5, 2),
    OF_TWO("arithmetic.copysign", -2, 2, -2, 2), OF_TWO("arithmetic.xlogy", -2, 2, 0.1, 3),
    OF_TWO("arithmetic.xlog1py", -2, 2, -0.9, 3),

    OF_ONE("special.digamma", 0.1, 20), OF_ONE("special.erfcx", -2, 20),
    OF_ONE("special.erfinv", -0.999, 0.999), OF_ONE("special.ndtr", -6, 6),
    OF_ONE("special.log_ndtr", -10, 6), OF_ONE("special.ndtri", 0.001, 0.999),
    OF_ONE("special.i0e", -25, 25), OF_ONE("special.i1e", -25, 25),
    OF_ONE("special.j0", -25, 25), OF_ONE("special.j1", -25, 25),
    OF_TWO("special.lbeta", 0.2, 20, 0.2, 20),
    {"special.gammainc", "", {SHAPE_PARAMETER(REALS), {REALS, 0.1, 15, FEWER}}, 0},
    {"special.gammaincc", "", {SHAPE_PARAMETER(REALS), {REALS, 0.1, 15, FEWER}}, 0},
    {"special.betainc", "", {SHAPE_PARAMETER(REALS), SHAPE_PARAMETER(REALS), {REALS, 0.01, 0.99, FEWER}}, 0},
    /* The peers have no slopes by the shapes. */
    {"special.betainc:by_x", "", {SHAPE_PARAMETER(CONSTANTS), SHAPE_PARAMETER(CONSTANTS), {REALS, 0.01, 0.99, FEWER}}, 0},

    ALONG_ALL("order.sort", ", 'descending': false", -2, 2, SORTED_MATRICES),
    ALONG("order.argsort", ", 'descending': true", {REALS, -2, 2, SORTED_MATRICES}),
    ALONG_ALL("order.topk", ", 'k': 4", -2, 2, SORTED_MATRICES),
    {"order.searchsorted", "'right': false", {{ASCENDING, 0.5, 1.5, KNOTS}, POINTS}, 0},
    ALONG_ALL("order.argmax", "", -2, 2, MATRICES),
    ALONG("order.argmin", "", ANY),

    ALONG_ALL("running.cumprod", "", 0.999, 1.001, MATRICES),
    ALONG_ALL("running.cummax", "", -2, 2, MATRICES),
    ALONG_ALL("running.logcumsumexp", "", -2, 2, SORTED_MATRICES),

    INDEXED("indexing.scatter", ANY), INDEXED("indexing.scatter_max", ANY),
    ALONG("indexing.pad_edge", MARGINS, ANY), ALONG("indexing.pad_reflect", MARGINS, ANY),
    ALONG("indexing.pad_wrap", MARGINS, ANY),

    {"tables.interp", "", {POINTS, {ASCENDING, 0.5, 1.5, KNOTS}, {REALS, -1, 1, KNOTS}}, 0},
    {"tables.interp_cubic", "", {POINTS, {ASCENDING, 0.5, 1.5, KNOTS}, {REALS, -1, 1, KNOTS}}, 0},

    {"rotations.cross", "", {{REALS, -2, 2, TRIPLES}, {REALS, -2, 2, TRIPLES}}, 0},
    {"rotations.so3_exp", "", {{REALS, -1.5, 1.5, TRIPLES}}, 0},
    {"rotations.so3_log", "", {{ROTATIONS, -1.5, 1.5, TRIPLES}}, 0},

    REDUCTION("axes.sum", ""), REDUCTION("axes.mean", ""), REDUCTION("axes.max", ""),
    REDUCTION("axes.min", ""), REDUCTION("axes.logsumexp", ""), REDUCTION("axes.norm", ""),
    REDUCTION("axes.var", ", 'ddof': 1"), REDUCTION("axes.std", ", 'ddof': 1"),
    EACH_AXIS("axes.prod", "'axes': [", "]", {REALS, 0.999, 1.001, MATRICES}),
    ALONG("axes.cumsum", "", ANY), ALONG("axes.softmax", "", ANY), ALONG("axes.log_softmax", "", ANY),
    ALONG("axes.roll", ", 'shift': 3", ANY), ALONG("axes.pad", MARGINS, ANY),
    ALONG("axes.cat", "", ANY, ANY), ALONG("axes.stack", "", ANY, ANY),
    INDEXED("axes.gather", {0}), INDEXED("axes.scatter_add", ANY),
    {0},
};
/* clang-format on */
