/* Tries the few ways to unroll a graph that look promising, and keeps the cheapest. What constant
 * folding saves shows only afterwards, so each way is built. */
#include "ir/copy.h"
#include "plan/lower.h"
#include "plan/signs.h"
#include "plan/unroll/survey.h"
#include "plan/unroll/unroll.h"

#include <math.h>

/* How many elements an attempt may go through, at about 20 ns each: a few milliseconds' worth, and
 * some for each vertex, so that planning stays linear. */
#define FREE_ELEMENTS 1.5e5
#define ELEMENTS_PER_VERTEX 32
/* Ordinary steps work on all the zeros of seeds, which makes those of a long horizon of stages some
 * 50 times slower. There an attempt may also take as long as a few of their runs. */
#define ELEMENTS_PER_SEEDED_NS 0.25
#define MOST_SEEDED_ELEMENTS 4e6

/* An attempt that reads more than this has to pack its lanes anew too often, and is given up. */
#define READS_PER_ELEMENT 6
#define SPARE_READS 2e4

/* How much of the work may turn out to be on zeros, if the graph has seeds. */
#define CONSTANT_FOLDING_GAIN 6

/* The estimates are rough, so the ordinary steps stay unless unrolling promises this much more. */
#define MARGIN 1.3

/* A second program, which drops the products with zero, is tried if the first has one among so many
 * instructions, and kept if it is this much faster. */
#define INSTRUCTIONS_PER_ZERO_PRODUCT 32
#define SIGNLESS_MARGIN 1.15

/* The code of a longer graph leaves the cache, and gains only if its ordinary steps would have to
 * pass many lanes through memory. */
#define MOST_VERTICES 16384
#define MANY_LANES 64

typedef struct {
    ag_graph *graph;
    const ag_target *target;
    ag_unroll_survey survey;
    ag_arena best_memory;
    const ag_program *best;
    double best_ns;
    bool guards_zeros; /* a run counts only if no result is zero */
    double gain;       /* the most that constant folding may give a further attempt */
} chooser;

static bool keeps_signs(const chooser *c, const ag_vertex *v) {
    bool keeps = false;
    for (int k = 0; k < v->outputs; k++) keeps |= c->survey.keeps_signs[v->out[k].number];
    return keeps;
}

/* Declines if a result is likely to be zero in most runs. */
static void guard_against_zeros(ag_unroller *u) {
    for (ag_value v = 0, count = u->b.program.code.count; v < count && ag_is_unrolling(u); v++) {
        if (ag_instruction_of(&u->b, v)->opcode != AG_OP_STORE) continue;
        ag_value x = ag_instruction_of(&u->b, v)->operand[0];
        u->declined = ag_real_constant(&u->b.program, x) == 0 ||
                      ag_instruction_of(&u->b, x)->opcode == AG_OP_SELECT;
        ag_require(u, ag_emit2(&u->b, AG_OP_NE, x, u->zero));
    }
}

static bool unroll_graph(const chooser *c, ag_unroller *u, ag_bump_allocator memory,
                         double most_instructions) {
    const ag_graph *graph = c->graph;
    const int64_t *shape = ag_allocate_copy(memory, &u->lanes, sizeof u->lanes);
    u->buffer = ag_allocate_zeroed(memory, graph->buffers, sizeof *u->buffer);
    if (!shape || !u->buffer || !ag_builder_begin(&u->b, memory, 1, shape)) return false;
    u->b.expands = AG_EXPAND_LIGHT;
    u->b.program.speculative = true;
    u->b.program.row_rank = 1;
    u->zero = ag_unrolled_number(u, 0);
    for (const ag_vertex *v = graph->first; v && ag_is_unrolling(u); v = v->next) {
        u->b.any_zero = !keeps_signs(c, v);
        ag_unroller_of(v)(u, v);
        u->declined = u->declined || u->b.program.code.count > most_instructions;
    }
    for (int k = 0; k < graph->results && ag_is_unrolling(u); k++)
        if (graph->result[k] && ag_elements(graph->result[k]->type))
            ag_unroll_result(u, graph->result[k], ag_base_of_result(graph, k));
    if (c->guards_zeros) guard_against_zeros(u);
    if (!ag_is_unrolling(u) || !ag_finish_program(&u->b)) return false;
    const ag_program *merged = ag_merge_lane_sums(&u->b.program, memory);
    if (merged) u->b.program = *merged;
    return merged;
}

/* Keeps the program if it is the best so far, and returns whether it is. */
static bool offer(chooser *c, ag_builder *b) {
    double ns = ag_estimate_unrolled(&b->program, ag_lanes_of(c->target, c->survey.dtype));
    if (ns >= c->best_ns || !ag_place_guards(&b->program, b->memory)) return false;
    c->best = ag_allocate_copy(b->memory, &b->program, sizeof b->program);
    c->best_ns = ns;
    return true;
}

static void attempt(chooser *c, ag_lane_candidate way) {
    ag_ctx *ctx = c->graph->ctx;
    double affordable = FREE_ELEMENTS + ELEMENTS_PER_VERTEX * c->survey.vertices *
                                            (c->survey.is_long_and_wide ? 8 : 1);
    if (c->survey.has_seeds && way.lanes >= MANY_LANES)
        affordable += fmin(ELEMENTS_PER_SEEDED_NS * c->survey.ordinary_ns, MOST_SEEDED_ELEMENTS);
    double least_ns =
        way.vectors * AG_INSTRUCTION_NS / c->gain * ag_slowdown_by_fetching(way.elements / c->gain);
    if (!way.lanes || ctx->status || way.elements > affordable || way.lanes > INT32_MAX ||
        least_ns >= c->best_ns)
        return;
    ag_arena arena = {0};
    ag_arena_user user = {ctx, &arena};
    ag_unroller u = {.graph = c->graph,
                     .dtype = c->survey.dtype,
                     .lanes = way.lanes,
                     .budget = (int64_t)(READS_PER_ELEMENT * way.elements + SPARE_READS)};
    /* An attempt stops once it could not win even if half of it were dead. */
    double most_instructions = 2 * c->best_ns / AG_INSTRUCTION_NS * way.elements / way.vectors;
    bool best = unroll_graph(c, &u, ag_arena_allocator(&user), most_instructions) && offer(c, &u.b);
    /* Full vectors that have dropped the work on all zeros show how much of that there is. */
    if (best && !u.lost_zeros && way.lanes >= 2L * ag_lanes_of(c->target, u.dtype))
        c->gain = fmax(1, fmin(c->gain, way.vectors * AG_INSTRUCTION_NS / c->best_ns));
    ag_arena_clear(ctx, best ? &c->best_memory : &arena);
    if (best) c->best_memory = arena;
}

/* A block. */
typedef struct {
    ag_program program;
    ag_arena memory;
} owned_program;

static void clear_memory(ag_ctx *ctx, void *block) {
    ag_arena_clear(ctx, &((owned_program *)block)->memory);
}

/* Given the `exact` program, it looks for a faster one that guards against zeros. */
static ag_program *choose(ag_graph *graph, const ag_target *target, int candidates,
                          const ag_program *exact) {
    chooser c = {graph, target, .guards_zeros = exact};
    if (!target || !ag_survey_graph(graph, target->vector_bytes, &c.survey)) return NULL;
    const ag_unroll_survey *s = &c.survey;
    if (s->vertices > MOST_VERTICES && s->candidate[0].lanes < MANY_LANES) return NULL;
    if (!(c.survey.keeps_signs = ag_signs_to_keep(graph, !exact))) return NULL;
    c.best_ns = exact ? ag_estimate_unrolled(exact, ag_lanes_of(target, s->dtype)) / SIGNLESS_MARGIN
                      : s->ordinary_ns / MARGIN;
    c.gain = s->has_seeds || exact ? CONSTANT_FOLDING_GAIN : 1;
    for (int k = 0; k < candidates; k++) attempt(&c, s->candidate[k]);
    attempt(&c, (ag_lane_candidate){1, s->elements, s->elements});
    owned_program *owner = c.best && !graph->ctx->status
                               ? ag_block_new(graph->ctx, sizeof *owner, clear_memory)
                               : NULL;
    if (!owner) {
        ag_arena_clear(graph->ctx, &c.best_memory);
        return NULL;
    }
    *owner = (owned_program){*c.best, c.best_memory};
    return &owner->program;
}

ag_program *ag_unroll(ag_graph *graph, const ag_target *target) {
    return choose(graph, target, AG_LANE_CANDIDATES, NULL);
}

ag_program *ag_unroll_without_lanes(ag_graph *graph, const ag_target *target) {
    return choose(graph, target, 0, NULL);
}

ag_program *ag_unroll_without_signs(ag_graph *graph, const ag_program *exact) {
    if (!exact) return NULL;
    int zero_products = 0;
    for (const ag_instruction *in = exact->code.at; in < exact->code.at + exact->code.count; in++) {
        /* Among many lanes, some result is zero too often. */
        if (in->extent != AG_UNIFORM) return NULL;
        zero_products += in->opcode == AG_OP_MUL && ag_real_constant(exact, in->operand[0]) == 0;
    }
    return zero_products * INSTRUCTIONS_PER_ZERO_PRODUCT > exact->code.count
               ? choose(graph, graph->target, 0, exact)
               : NULL;
}
