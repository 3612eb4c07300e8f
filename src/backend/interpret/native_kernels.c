/* Outlines and compiles each native kernel of a loop. A kernel also takes over the sums of its
 * values where the tile allows, so that they need not be stored and read again. It does so in f64
 * only: the totals of f32 are doubles, which takes the interpreter's conversion. */
#include "backend/interpret/native_kernels.h"

#include "backend/interpret/pieces.h"
#include "backend/native/outline.h"

/* With fewer tiles, most are at a seam. */
#define FEWEST_TILES_FOR_SEAMLESS 8

typedef enum {
    STAYS,
    INTO_TOTAL,   /* the whole tile adds to one accumulator */
    INTO_COLUMNS, /* each element adds to its own */
    AS_ROW,       /* the tile is one row, whose sum is a value */
} absorption;

typedef struct {
    const ag_staged_loop *staged;
    ag_operation **reduction; /* for each fold and each reduction of rows, its operation */
    int32_t *outside_uses;    /* of each value */
    ag_outliner outliner;
    int totals; /* of the kernel at hand */
    ag_value last_reduction;
} compiler;

static ag_walk placed_at(const void *placed, ag_value v) { return ((const ag_walk *)placed)[v]; }

static bool reduces(const ag_instruction *in) {
    return in->opcode == AG_OP_FOLD || in->opcode == AG_OP_REDUCE_ROWS;
}

static int list_count(const ag_staged_loop *s) { return s->stages * (1 + AG_KERNELS_PER_STAGE); }

/* The loop has the reductions in the order of the lists. */
static void survey(compiler *c) {
    const ag_staged_loop *s = c->staged;
    ag_operation *op = s->loop->body;
    for (int list = 0; list < list_count(s); list++)
        for (ag_value v = s->first[list]; v != AG_NO_VALUE; v = s->next[v]) {
            ag_operands x = ag_operands_of(s->program, v);
            for (int k = 0; k < x.count; k++)
                c->outside_uses[x.at[k]] += !ag_in_one_kernel(&s->staging[x.at[k]], &s->staging[v]);
            if (!reduces(&s->program->code.at[v])) continue;
            while (op->action != AG_FOLD && op->action != AG_REDUCE_ROWS) op++;
            c->reduction[v] = op++;
            c->last_reduction = (ag_value)ag_max64(c->last_reduction, v);
        }
}

static absorption absorption_of(const compiler *c, ag_value sum) {
    const ag_loop *loop = c->staged->loop;
    const ag_instruction *in = &c->staged->program->code.at[sum];
    const ag_operation *op = c->reduction[sum];
    if (in->rule != AG_SUM || in->dtype != AG_F64) return STAYS;
    bool has_register = c->totals < AG_MOST_TOTALS;
    if (in->opcode == AG_OP_REDUCE_ROWS) {
        bool one_row = ag_product(loop->tile, loop->row_axis) == 1;
        return one_row && has_register && c->outside_uses[in->operand[0]] == 1 ? AS_ROW : STAYS;
    }
    ag_tile_pattern pattern =
        ag_pattern_in_tile(loop, loop->stream[op->stream].stride, op->per_row);
    if (pattern == AG_TILE_CONTIGUOUS) return INTO_COLUMNS;
    return pattern == AG_TILE_UNIFORM && has_register ? INTO_TOTAL : STAYS;
}

static void absorb(compiler *c, ag_value sum) {
    absorption how = absorption_of(c, sum);
    ag_operation *op = c->reduction[sum];
    ag_value x = c->staged->program->code.at[sum].operand[0];
    ag_walk accumulators = ag_run_at(AG_SLOT_STREAMS + op->stream, 0, how == INTO_COLUMNS);
    if (how == STAYS) return;
    c->outside_uses[x]--;
    c->totals += how != INTO_COLUMNS;
    if (how == INTO_COLUMNS) ag_outline_add(&c->outliner, x, accumulators);
    if (how == INTO_TOTAL) ag_outline_total(&c->outliner, x, accumulators, true);
    op->action = AG_COMPUTE;
    op->kernel = NULL;
    if (how != AS_ROW) return;
    /* The sum waits in the place of the value, since its own may be in use until the reduction. */
    ag_address waiting = c->staged->placed[x].at;
    ag_outline_total(&c->outliner, x, ag_run_at(waiting.base, waiting.offset, false), false);
    op->kernel = ag_cast_kernel(AG_F64, AG_F64);
    op->per_row = true;
}

/* Folds go first, since a row is summed here only if nothing else needs its elements. */
static void absorb_sums(compiler *c, ag_value first, ag_opcode opcode) {
    const ag_staged_loop *s = c->staged;
    for (ag_value v = first; v <= c->last_reduction; v++) {
        const ag_instruction *in = &s->program->code.at[v];
        if (in->opcode == opcode &&
            ag_in_one_kernel(&s->staging[in->operand[0]], &s->staging[first]))
            absorb(c, v);
    }
}

static void outline(compiler *c, ag_value first) {
    const ag_staged_loop *s = c->staged;
    ag_outline_begin(&c->outliner);
    c->totals = 0;
    for (ag_value v = first; v != AG_NO_VALUE; v = s->next[v]) ag_outline_compute(&c->outliner, v);
    absorb_sums(c, first, AG_OP_FOLD);
    absorb_sums(c, first, AG_OP_REDUCE_ROWS);
    for (ag_value v = first; v != AG_NO_VALUE; v = s->next[v])
        if (c->outside_uses[v]) ag_outline_store(&c->outliner, v, s->placed[v]);
}

static void drop_absorbed(ag_loop *loop, ag_module *module, int first_symbol) {
    int length = 0;
    for (const ag_operation *op = loop->body; op < loop->body + loop->length; op++) {
        if (op->action == AG_COMPUTE && !op->kernel) continue;
        for (int k = 0; op->action == AG_COMPUTE_NATIVE && k <= loop->has_seamless_kernels; k++)
            module->symbols.at[first_symbol++].entry = &loop->body[length].native[k];
        loop->body[length++] = *op;
    }
    loop->length = length;
    ag_list_fetched_streams(loop);
}

static bool gains_by_seamless_kernels(ag_loop *loop, const ag_target *target) {
    return loop->tiles >= FEWEST_TILES_FOR_SEAMLESS &&
           loop->streams + loop->aims > target->pointers - AG_OWN_POINTERS && ag_find_bulks(loop);
}

static void make_seamless(const ag_loop *loop, ag_program *kernel) {
    for (ag_access *x = kernel->access.at; x < kernel->access.at + kernel->access.count; x++) {
        const ag_piecewise_read *read = loop->piecewise;
        for (int k = 0; read && ag_slot_of_aim(loop, k) != x->memory.at.base; k++)
            read = read->next;
        if (read && read->bulk)
            x->memory.at = (ag_address){read->seamless.slot, read->seamless.offset};
    }
}

/* Adds the kernel in each of its versions. Returns what ag_compile_kernel does. */
static int64_t compile_versions(const ag_loop *loop, ag_module *module,
                                const ag_kernel_source *source) {
    int64_t spilled = ag_compile_kernel(module, source);
    if (spilled < 0 || !loop->has_seamless_kernels) return spilled;
    make_seamless(loop, source->program);
    int64_t again = ag_compile_kernel(module, source);
    return again < 0 ? again : ag_max64(spilled, again);
}

bool ag_compile_stages(const ag_staged_loop *s, ag_module *module) {
    if (!module->assembler.target) return true;
    ag_bump_allocator memory = module->scratch;
    int32_t count = s->program->code.count, first_symbol = module->symbols.count;
    compiler c = {s,
                  ag_allocate(memory, count, sizeof *c.reduction),
                  ag_allocate_zeroed(memory, count, sizeof *c.outside_uses),
                  {s->program, memory, placed_at, s->placed, .failed = false},
                  0,
                  AG_NO_VALUE};
    if (!c.reduction || !c.outside_uses) return false;
    survey(&c);
    s->loop->has_seamless_kernels = gains_by_seamless_kernels(s->loop, module->assembler.target);
    ag_address spills = {AG_SLOT_REGISTERS, s->loop->thread_bytes};
    for (const ag_value *first = s->first; first < s->first + list_count(s); first++) {
        if (*first == AG_NO_VALUE || !s->staging[*first].kernel) continue;
        outline(&c, *first);
        ag_dtype dtype = ag_dtype_of_kernel(s->staging[*first].kernel);
        int rank =
            s->program->code.at[*first].extent == AG_PER_ROW ? s->loop->row_axis : s->loop->rank;
        int overlaps = ag_vectors_to_overlap(ag_product(s->loop->tile, rank) /
                                                 ag_lanes_of(module->assembler.target, dtype),
                                             ag_product(s->loop->shape, rank));
        ag_kernel_source source = {&c.outliner.kernel, dtype, AG_ANY_LENGTH, spills,
                                   .overlaps = overlaps};
        int64_t spilled = c.outliner.failed ? -1 : compile_versions(s->loop, module, &source);
        if (spilled < 0) return false;
        s->loop->thread_bytes =
            ag_max64(s->loop->thread_bytes, spills.offset + ag_round_up(spilled, AG_ALIGNMENT));
    }
    drop_absorbed(s->loop, module, first_symbol);
    return true;
}
