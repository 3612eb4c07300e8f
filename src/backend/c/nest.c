/* Implements nest.h: places each value in a loop, and writes the loops from the outside in. */
#include "backend/c/nest.h"

#include "backend/c/writer.h"

#include <inttypes.h>

/* A value that is used once is written where it is used, up to this many operations in a line. */
#define MOST_OPERATIONS 5
/* A longer program is a function of its own. */
#define MOST_IN_PLACE 64
/* Shorter programs run carefully at once, and so do those that would gain less than this. */
#define FEWEST_TO_SPECULATE 64
#define LEAST_GAIN 1.15
#define CAREFUL_PRODUCT_COST 4

static void place_values(ag_c_writer *w) {
    const ag_program *p = w->p;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        ag_c_value *own = &w->value[v];
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            ag_c_value *x = &w->value[in->operand[k]];
            own->depth = (int)ag_max64(own->depth, x->depth);
            own->in_lanes |= x->in_lanes;
            own->is_late |= x->is_late;
            x->uses++, x->user = v;
        }
        if (in->opcode == AG_OP_REDUCE_ROWS)
            own->depth = p->rank - p->row_rank, own->is_late = true;
        if (ag_info_of(in)->has != AG_HAS_ACCESS) continue;
        const int64_t *stride = ag_c_walk_of(p, in)->stride;
        for (int d = own->depth; stride && d < p->rank; d++)
            if (stride[d]) own->depth = d + 1;
        if (p->access.at[in->access].shared) own->depth = p->rank;
        own->in_lanes |= stride && p->rank && stride[0];
    }
}

/* A call overwrites all registers, so the calls come before as much of the arithmetic as they can.
 */
static void find_early_values(ag_c_writer *w) {
    for (ag_value v = w->p->code.count - 1; v >= 0; v--) {
        const ag_instruction *in = &w->p->code.at[v];
        w->value[v].is_early |= ag_is_heavy(in);
        for (int k = 0; k < ag_info_of(in)->operands; k++)
            w->value[in->operand[k]].is_early |= w->value[v].is_early;
    }
}

/* Only the conditions and the real numbers go into longer expressions, since compilers warn about
 * comparisons of integers whose range they can see. */
static bool stands_in_its_use(const ag_c_writer *w, ag_value v) {
    const ag_c_value *own = &w->value[v], *next = &w->value[own->user];
    const ag_instruction *in = &w->p->code.at[v], *user = &w->p->code.at[own->user];
    if (own->uses != 1 || in->guarded || own->size >= MOST_OPERATIONS ||
        next->depth != own->depth || next->is_early != own->is_early ||
        next->in_lanes != own->in_lanes || user->opcode == AG_OP_REDUCE_ROWS)
        return false;
    if (ag_is_real_float(in->dtype) || user->opcode == AG_OP_STORE) return true;
    return in->dtype == AG_BOOL && (user->opcode == AG_OP_AND || user->opcode == AG_OP_OR ||
                                    (user->opcode == AG_OP_SELECT && user->dtype != AG_BOOL));
}

static const char *type_of(const ag_c_writer *w, ag_value v) {
    ag_dtype dtype = w->p->code.at[v].dtype;
    if (!w->value[v].in_lanes) return dtype == AG_BOOL ? "int" : ag_c_type(dtype);
    return dtype == AG_BOOL ? ag_c_string(w->u, "%s_mask", w->vector) : w->vector;
}

static void name_value(ag_c_writer *w, ag_value v) {
    ag_c_value *own = &w->value[v];
    ag_c_write(w->u, "const %s v%d = %s;", type_of(w, v), v, own->term.text);
    own->term = ag_c_atom(ag_c_string(w->u, "v%d", v));
    own->size = 0;
}

static const char *element_of(const ag_c_writer *w, const ag_instruction *in) {
    const ag_walk *walk = ag_c_walk_of(w->p, in);
    const char *index =
        ag_c_index(w->u, ag_c_offset(walk->at, in->dtype), w->p->rank, walk->stride);
    return ag_c_element(w->u, walk->at.base, in->dtype, index);
}

static void write_operation(ag_c_writer *w, ag_value v) {
    const ag_instruction *in = &w->p->code.at[v];
    ag_c_value *own = &w->value[v];
    ag_c_term x[3];
    own->size = 1;
    for (int k = 0; k < ag_info_of(in)->operands; k++) {
        const ag_c_value *operand = &w->value[in->operand[k]];
        if (own->size + operand->size > MOST_OPERATIONS) name_value(w, in->operand[k]);
        own->size += operand->size;
        x[k] = operand->term;
    }
    own->term = own->in_lanes ? ag_c_lane_operation(w, in, x) : ag_c_operation(w->u, w->p, in, x);
}

static void write_instruction(ag_c_writer *w, ag_value v) {
    const ag_instruction *in = &w->p->code.at[v];
    ag_c_value *own = &w->value[v];
    if (in->opcode == AG_OP_STORE) {
        ag_value x = in->operand[0];
        ag_c_write(w->u, "%s = %s;", own->in_lanes ? own->term.text : element_of(w, in),
                   (own->in_lanes ? ag_c_as_vector(w, x) : w->value[x].term).text);
        return;
    }
    bool has_name = in->opcode == AG_OP_CONSTANT || in->opcode == AG_OP_REDUCE_ROWS ||
                    (in->opcode == AG_OP_LOAD && own->in_lanes);
    if (in->opcode == AG_OP_CONSTANT)
        own->term = ag_c_constant(w->u, w->p, in);
    else if (in->opcode == AG_OP_LOAD && !has_name)
        own->term = (ag_c_term){element_of(w, in), AG_C_PREFIX};
    else if (!has_name)
        write_operation(w, v);
    if (!has_name && !stands_in_its_use(w, v)) name_value(w, v);
    if (in->guarded) ag_c_write(w->u, "doubt%s += %s;", own->in_lanes ? "s" : "", own->term.text);
}

/* A reduction keeps its total in v, and a search also its best element in that and its position. */
static void begin_reduction(ag_c_writer *w, ag_value v) {
    const ag_instruction *in = &w->p->code.at[v];
    const ag_program *p = w->p;
    int64_t terms = ag_product(p->shape + p->rank - p->row_rank, p->row_rank);
    bool widens = in->rule == AG_SUM && terms > AG_SHORT_SUM;
    const char *type = ag_c_type(widens ? ag_accumulator_dtype(in->dtype) : in->dtype);
    const char *start = in->rule == AG_SUM ? "0" : "1";
    if (in->rule == AG_MAX || in->rule == AG_ARGMAX)
        start = in->dtype == AG_I64 ? "INT64_MIN" : "-INFINITY";
    if (in->rule == AG_MIN || in->rule == AG_ARGMIN)
        start = in->dtype == AG_I64 ? "INT64_MAX" : "INFINITY";
    ag_c_write(w->u, "%s v%d = %s;", type, v, start);
    if (!ag_can_fold(in->rule)) ag_c_write(w->u, "long position%d = 0;", v);
    const char *result = ag_c_string(w->u, ag_can_fold(in->rule) ? "v%d" : "position%d", v);
    bool casts = widens || !ag_can_fold(in->rule);
    w->value[v].term = (ag_c_term){
        casts ? ag_c_string(w->u, "(%s)%s", ag_c_type(in->dtype), result) : result, AG_C_PREFIX};
}

static void continue_reduction(const ag_c_writer *w, ag_value v) {
    const ag_program *p = w->p;
    const ag_instruction *in = &p->code.at[v];
    ag_c_term x[] = {ag_c_atom(ag_c_string(w->u, "v%d", v)), w->value[in->operand[0]].term};
    if (in->rule == AG_SUM || in->rule == AG_PROD) {
        ag_instruction step = {in->rule == AG_SUM ? AG_OP_ADD : AG_OP_MUL, .dtype = in->dtype};
        ag_c_write(w->u, "v%d = %s;", v, ag_c_operation(w->u, p, &step, x).text);
        return;
    }
    bool least = in->rule == AG_MIN || in->rule == AG_ARGMIN;
    ag_c_write(w->u, "if (%s) {\nv%d = %s;",
               ag_c_beats(w->u, in->dtype, x[1].text, x[0].text, least), v, x[1].text);
    if (!ag_can_fold(in->rule)) {
        int64_t stride[AG_RANK_CAPACITY] = {0};
        int kept = p->rank - p->row_rank;
        ag_row_major_strides((ag_type){in->dtype, p->row_rank, p->shape + kept}, stride + kept);
        ag_c_write(w->u, "position%d = %s;", v, ag_c_index(w->u, 0, p->rank, stride));
    }
    ag_c_write(w->u, "}");
}

void ag_c_open_loop(ag_c_unit *u, const ag_program *p, int d) {
    ag_c_write(u, "for (long i%d = 0; i%d < %" PRId64 "; i%d++) {", d, d, p->shape[d], d);
}

static void write_level(ag_c_writer *w, int depth) {
    const ag_program *p = w->p;
    bool goes_deeper = false;
    if (w->has_lanes) ag_c_read_lanes(w, depth);
    for (ag_value v = 0; v < p->code.count; v++)
        if (w->value[v].depth == depth && w->value[v].is_early) write_instruction(w, v);
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_c_value *own = &w->value[v];
        bool reduces = p->code.at[v].opcode == AG_OP_REDUCE_ROWS;
        if (own->depth == depth && !own->is_early && !own->is_late) write_instruction(w, v);
        if (reduces && own->depth == depth) begin_reduction(w, v);
        if (reduces && depth == p->rank) continue_reduction(w, v);
        goes_deeper = goes_deeper || own->depth > depth || (reduces && depth < p->rank);
    }
    if (w->has_lanes) ag_c_write_lanes(w, depth);
    if (goes_deeper) {
        if (w->has_lanes && depth == 0)
            ag_c_open_lanes(w);
        else
            ag_c_open_loop(w->u, p, depth);
        write_level(w, depth + 1);
        ag_c_write(w->u, "}");
    }
    for (ag_value v = 0; v < p->code.count; v++)
        if (w->value[v].depth == depth && w->value[v].is_late) write_instruction(w, v);
}

/* The guarded values are summed up in `doubt`, which is then finite only if all of them are. */
static void write_nest(ag_c_unit *u, const ag_program *p, ag_bump_allocator scratch) {
    ag_c_writer w = {u, p, scratch, ag_allocate_zeroed(scratch, p->code.count, sizeof *w.value),
                     .has_lanes = false};
    u->failed = u->failed || !w.value;
    if (u->failed) return;
    place_values(&w);
    find_early_values(&w);
    ag_c_choose_lanes(&w);
    ag_dtype dtype = AG_F32;
    bool guards_lanes = false;
    for (ag_value v = 0; v < p->code.count; v++) {
        if (!p->code.at[v].guarded) continue;
        if (p->code.at[v].dtype == AG_F64) dtype = AG_F64;
        guards_lanes |= w.value[v].in_lanes;
    }
    if (p->speculative) ag_c_write(u, "%s doubt = 0;", ag_c_type(dtype));
    if (guards_lanes) ag_c_write(u, "%s doubts = %s_of(0);", w.vector, w.vector);
    if (!u->failed) write_level(&w, 0);
    if (guards_lanes) ag_c_write(u, "doubt += %s;", ag_c_sum_of_lanes(&w, "doubts"));
}

static double cost_of(const ag_program *p) {
    double cost = 0;
    for (const ag_instruction *in = p->code.at; in < p->code.at + p->code.count; in++)
        cost += ag_is_careful_product(in) && !p->speculative ? CAREFUL_PRODUCT_COST
                : in->opcode == AG_OP_CONSTANT               ? 0
                                                             : 1 + in->guarded;
    return cost;
}

bool ag_c_may_speculate(const ag_program *careful) {
    return careful->code.count >= FEWEST_TO_SPECULATE && !careful->row_rank;
}

static void write_speculation(ag_c_unit *u, const char *comment, const ag_program *careful,
                              const ag_program *quick, ag_bump_allocator scratch) {
    ag_c_signature signature = u->function->signature;
    ag_c_function first, second;
    ag_c_begin_function(
        u, &first, "step",
        ag_c_string(u,
                    "%s\n * It assumes that its numbers are finite, and returns whether they are.",
                    comment),
        signature);
    write_nest(u, quick, scratch);
    ag_c_end_function(u, "doubt * 0 == 0");
    if (u->finite_only) {
        ag_c_write(u, "if (!%s(%s)) %s", first.name, signature.arguments,
                   ag_c_fail(u, AG_C_NOT_FINITE));
        return;
    }
    ag_c_begin_function(u, &second, "careful_step",
                        "The step above for any numbers, where a zero may have to win over inf "
                        "or NaN.\n * It seldom runs, so its instructions are in a table.",
                        signature);
    ag_c_write_as_table(u, careful);
    ag_c_end_function(u, "0");
    ag_c_write(u, "if (!%s(%s))\n    %s(%s);", first.name, signature.arguments, second.name,
               signature.arguments);
}

void ag_c_write_step(ag_c_unit *u, const char *comment, const ag_program *careful,
                     const ag_program *quick, ag_bump_allocator scratch) {
    if (!careful->code.count) return;
    if (quick && cost_of(careful) > LEAST_GAIN * cost_of(quick)) {
        write_speculation(u, comment, careful, quick, scratch);
    } else if (careful->code.count > MOST_IN_PLACE) {
        ag_c_function step;
        ag_c_begin_function(u, &step, "step", comment, u->function->signature);
        write_nest(u, careful, scratch);
        ag_c_end_function(u, "0");
        ag_c_write_call(u, step.name, step.signature.arguments, false);
    } else {
        ag_c_write(u, "{ /* %s */", comment);
        write_nest(u, careful, scratch);
        ag_c_write(u, "}");
    }
}
