/* The outermost loop of a nest on vectors. Compilers vectorise a long loop body seldom and slowly,
 * so the text uses GNU C's vector types, whose operators are C's own. For any other compiler, and
 * for a processor without vectors, the same text has one lane.
 *
 * Memory meets the lanes in short loops before and after the arithmetic. The last tile overlaps the
 * one before it, and a loop shorter than a vector repeats its last element, so every lane computes
 * something that is wanted. */
#include "backend/c/writer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Vectors pay only if there is this much arithmetic for each element that is moved into a lane, and
 * for each call of libm, which the lanes make one after another. */
#define OPERATIONS_PER_MOVE 2
#define OPERATIONS_PER_CALL 12
#define FEWEST_OPERATIONS 32

static const char vector_bytes[] =
    "#if !defined(__GNUC__) || defined(__TINYC__) || defined(@@_NO_VECTORS)\n"
    "#elif defined(__AVX512F__)\n"
    "#define @@_VECTOR_BYTES 64\n"
    "#elif defined(__AVX__)\n"
    "#define @@_VECTOR_BYTES 32\n"
    "#elif defined(__SSE2__) || defined(__aarch64__)\n"
    "#define @@_VECTOR_BYTES 16\n"
    "#endif\n"
    "#if defined(@@_VECTOR_BYTES) && (__GNUC__ >= 8 || defined(__clang__))\n"
    "#define @@_EACH_LANE(lanes) _Pragma(\"GCC unroll 16\") for (long lane = 0; lane < lanes; "
    "lane++)\n"
    "#else\n"
    "#define @@_EACH_LANE(lanes) for (long lane = 0; lane < lanes; lane++)\n"
    "#endif";

static const char vector_type[] =
    "/* As many numbers as a register holds, and the result of comparing them. */\n"
    "#ifdef @@_VECTOR_BYTES\n"
    "typedef $T $N __attribute__((vector_size(@@_VECTOR_BYTES)));\n"
    "typedef $INTEGER $N_mask __attribute__((vector_size(@@_VECTOR_BYTES)));\n"
    "#define $N_of(x) (($T)(x) - ($N){0})\n"
    "#define $N_where(mask, a, b) $N_blend(mask, ($N_mask)(a), ($N_mask)(b))\n"
    "#else\n"
    "typedef $T $N;\n"
    "typedef int $N_mask;\n"
    "#define $N_of(x) (($T)(x))\n"
    "#define $N_where(mask, a, b) ((mask) ? (a) : (b))\n"
    "#endif\n"
    "enum { $N_lanes = sizeof($N) / sizeof($T) };\n"
    "typedef union {\n"
    "$N all;\n"
    "$T lane[$N_lanes];\n"
    "} $N_parts;";

static const char blend[] = "#ifdef @@_VECTOR_BYTES\n"
                            "static @_vector_$D @_vector_$D_blend(\n"
                            "    @_vector_$D_mask mask, @_vector_$D_mask a, @_vector_$D_mask b) {\n"
                            "return (@_vector_$D)((mask & a) | (~mask & b));\n"
                            "}\n"
                            "#endif";

static const char lane_sum[] = "static $T $N(@_vector_$D x) {\n"
                               "const @_vector_$D_parts parts = {x};\n"
                               "$T sum = 0;\n"
                               "for (int k = 0; k < @_vector_$D_lanes; k++) sum += parts.lane[k];\n"
                               "return sum;\n"
                               "}";

static bool fits_lanes(const ag_c_writer *w, ag_value v) {
    const ag_program *p = w->p;
    const ag_instruction *in = &p->code.at[v];
    if (ag_info_of(in)->has == AG_HAS_ACCESS)
        return in->dtype == w->lane_dtype && !p->access.at[in->access].shared &&
               ag_c_walk_of(p, in)->stride[0];
    if (in->opcode == AG_OP_AND || in->opcode == AG_OP_OR) return true;
    if (in->opcode == AG_OP_SELECT) return in->dtype == w->lane_dtype;
    return in->opcode != AG_OP_CAST && p->code.at[in->operand[0]].dtype == w->lane_dtype &&
           (p->speculative || !ag_is_careful_product(in));
}

static bool lanes_pay(ag_c_writer *w) {
    const ag_program *p = w->p;
    int64_t operations = 0, needed = FEWEST_OPERATIONS;
    for (ag_value v = 0; v < p->code.count && !p->row_rank; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (!w->value[v].in_lanes) continue;
        if (!ag_is_real_float(w->lane_dtype)) w->lane_dtype = in->dtype;
        if (!ag_is_real_float(w->lane_dtype) || !fits_lanes(w, v)) return false;
        if (ag_info_of(in)->has == AG_HAS_ACCESS)
            needed += OPERATIONS_PER_MOVE;
        else if (ag_is_heavy(in))
            needed += OPERATIONS_PER_CALL;
        else
            operations++;
    }
    return operations >= needed;
}

typedef struct {
    ag_value v;
    int kind, rank;
    const ag_walk *walk;
} move;

static int by_bundle(const move *a, const move *b) {
    if (a->kind != b->kind) return a->kind - b->kind;
    if (a->walk->at.base != b->walk->at.base) return a->walk->at.base - b->walk->at.base;
    for (int d = 0; d < a->rank; d++)
        if (a->walk->stride[d] != b->walk->stride[d])
            return a->walk->stride[d] < b->walk->stride[d] ? -1 : 1;
    return 0;
}

static int by_bundle_and_offset(const void *first, const void *second) {
    const move *a = first, *b = second;
    if (by_bundle(a, b)) return by_bundle(a, b);
    if (a->walk->at.offset == b->walk->at.offset) return a->v - b->v;
    return a->walk->at.offset < b->walk->at.offset ? -1 : 1;
}

static const char *name_of_bundle(const ag_c_writer *w, int number) {
    bool loads = w->p->code.at[w->bundles.at[number].member[0]].opcode == AG_OP_LOAD;
    return ag_c_string(w->u, "%s%d", loads ? "read" : "written", number);
}

static bool find_bundles(ag_c_writer *w) {
    const ag_program *p = w->p;
    move *moves = ag_allocate(w->scratch, p->access.count, sizeof *moves);
    ag_value *member = ag_allocate(w->scratch, p->access.count, sizeof *member);
    if (!moves || !member) return false;
    int count = 0;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (w->value[v].in_lanes && ag_info_of(in)->has == AG_HAS_ACCESS)
            moves[count++] = (move){v, 2 * w->value[v].depth + (in->opcode == AG_OP_STORE), p->rank,
                                    ag_c_walk_of(p, in)};
    }
    qsort(moves, (size_t)count, sizeof *moves, by_bundle_and_offset);
    for (int k = 0; k < count; k++) {
        if ((!k || by_bundle(&moves[k - 1], &moves[k])) &&
            !AG_APPEND(w->scratch, w->bundles, (ag_c_bundle){member + k, 0}))
            return false;
        int last = w->bundles.count - 1;
        member[k] = moves[k].v;
        w->value[member[k]].term = ag_c_atom(
            ag_c_string(w->u, "%s[%d].all", name_of_bundle(w, last), w->bundles.at[last].count++));
    }
    return true;
}

void ag_c_choose_lanes(ag_c_writer *w) {
    ag_c_unit *u = w->u;
    w->has_lanes = lanes_pay(w);
    for (ag_value v = 0; v < w->p->code.count && !w->has_lanes; v++) w->value[v].in_lanes = false;
    if (!w->has_lanes) return;
    ag_c_helper(u, AG_BOOL, "vector_bytes", vector_bytes);
    const char *integer = w->lane_dtype == AG_F32 ? "int32_t" : "int64_t";
    w->vector =
        ag_c_helper(u, w->lane_dtype, "vector", ag_c_replaced(u, vector_type, "$INTEGER", integer));
    u->failed = !find_bundles(w) || u->failed;
}

void ag_c_open_lanes(const ag_c_writer *w) {
    int64_t count = w->p->shape[0];
    ag_c_write(
        w->u,
        "const long count = %" PRId64 ", lanes = %s_lanes;\n"
        "for (long tile = 0; tile < count; tile += lanes) {\n"
        "const long first = count <= lanes ? 0 : tile + lanes > count ? count - lanes : tile;",
        count, w->vector);
}

/* The offset of member n of a bundle. */
static const char *offset_in_bundle(const ag_c_writer *w, ag_c_bundle bundle) {
    ag_c_unit *u = w->u;
    int64_t *offset = ag_allocate(u->memory, bundle.count, sizeof *offset), step = 0;
    u->failed = u->failed || !offset;
    if (u->failed) return "";
    bool is_regular = true;
    for (int k = 0; k < bundle.count; k++) {
        const ag_instruction *in = &w->p->code.at[bundle.member[k]];
        offset[k] = ag_c_offset(ag_c_walk_of(w->p, in)->at, w->lane_dtype);
        if (k == 1) step = offset[1] - offset[0];
        is_regular = is_regular && offset[k] == offset[0] + k * step;
    }
    if (is_regular) return ag_c_index_plus(u, ag_c_index(u, offset[0], 0, NULL), step, "n");
    return ag_c_element(u, ag_c_table(u, AG_I64, offset, bundle.count, false), AG_I64, "n");
}

static void move_bundle(const ag_c_writer *w, int number) {
    ag_c_unit *u = w->u;
    ag_c_bundle bundle = w->bundles.at[number];
    const ag_instruction *in = &w->p->code.at[bundle.member[0]];
    const ag_walk *walk = ag_c_walk_of(w->p, in);
    const char *index = offset_in_bundle(w, bundle);
    for (int d = 0; d < w->p->rank; d++)
        index = ag_c_index_plus(u, index, walk->stride[d], ag_c_string(u, "i%d", d));
    const char *memory = ag_c_element(u, walk->at.base, in->dtype, index);
    const char *lane = ag_c_string(u, "%s[n].lane[lane]", name_of_bundle(w, number));
    bool loads = in->opcode == AG_OP_LOAD;
    ag_c_write(u,
               "for (long n = 0; n < %d; n++) {\n"
               "@@_EACH_LANE(%s_lanes) {\n"
               "const long i0 = first + (lane < count ? lane : count - 1);\n"
               "%s = %s;\n"
               "}\n}",
               bundle.count, w->vector, loads ? lane : memory, loads ? memory : lane);
}

static bool bundle_is(const ag_c_writer *w, int number, int depth, ag_opcode opcode) {
    ag_value v = w->bundles.at[number].member[0];
    return w->value[v].depth == depth && w->p->code.at[v].opcode == opcode;
}

void ag_c_read_lanes(const ag_c_writer *w, int depth) {
    for (int k = 0; k < w->bundles.count; k++) {
        if (w->value[w->bundles.at[k].member[0]].depth != depth) continue;
        ag_c_write(w->u, "%s_parts %s[%d];", w->vector, name_of_bundle(w, k),
                   w->bundles.at[k].count);
        if (bundle_is(w, k, depth, AG_OP_LOAD)) move_bundle(w, k);
    }
}

void ag_c_write_lanes(const ag_c_writer *w, int depth) {
    for (int k = 0; k < w->bundles.count; k++)
        if (bundle_is(w, k, depth, AG_OP_STORE)) move_bundle(w, k);
}

static ag_c_term as_mask(const ag_c_writer *w, const char *comparison) {
    return (ag_c_term){ag_c_string(w->u, "(%s_mask)(%s)", w->vector, comparison), AG_C_PREFIX};
}

ag_c_term ag_c_as_vector(const ag_c_writer *w, ag_value v) {
    const ag_c_value *own = &w->value[v];
    if (own->in_lanes) return own->term;
    const char *spread = ag_c_string(w->u, "%s_of(%s)", w->vector, own->term.text);
    if (w->p->code.at[v].dtype != AG_BOOL) return ag_c_atom(spread);
    return as_mask(w, ag_c_string(w->u, "%s != 0", spread));
}

static ag_c_term call_in_each_lane(const ag_c_writer *w, const ag_instruction *in) {
    ag_c_unit *u = w->u;
    bool of_two = ag_info_of(in)->operands == 2;
    const char *name = ag_c_libm_name(in);
    const char *definition =
        ag_c_string(u,
                    "static @_vector_$D $N(@_vector_$D x%s) {\n"
                    "@_vector_$D_parts a = {x}%s;\n"
                    "for (int k = 0; k < @_vector_$D_lanes; k++) a.lane[k] = %s$f(a.lane[k]%s);\n"
                    "return a.all;\n"
                    "}",
                    of_two ? ", @_vector_$D y" : "", of_two ? ", b = {y}" : "", name,
                    of_two ? ", b.lane[k]" : "");
    return ag_c_atom(ag_c_string(u, "%s(%s%s%s)", ag_c_helper(u, in->dtype, name, definition),
                                 ag_c_as_vector(w, in->operand[0]).text, of_two ? ", " : "",
                                 of_two ? ag_c_as_vector(w, in->operand[1]).text : ""));
}

ag_c_term ag_c_lane_operation(const ag_c_writer *w, const ag_instruction *in, ag_c_term *x) {
    ag_c_unit *u = w->u;
    if (ag_c_libm_name(in)) return call_in_each_lane(w, in);
    /* Arithmetic and comparisons take a number beside a vector as it is. */
    if (in->opcode != AG_OP_SELECT && in->opcode != AG_OP_AND && in->opcode != AG_OP_OR) {
        ag_c_term y = ag_c_operation(u, w->p, in, x);
        return in->dtype == AG_BOOL ? as_mask(w, y.text) : y;
    }
    for (int k = 0; k < ag_info_of(in)->operands; k++) x[k] = ag_c_as_vector(w, in->operand[k]);
    if (in->opcode != AG_OP_SELECT)
        return (ag_c_term){ag_c_string(u, "%s %c %s", ag_c_inside(u, x[0], AG_C_PRODUCT),
                                       in->opcode == AG_OP_AND ? '&' : '|',
                                       ag_c_inside(u, x[1], AG_C_PRODUCT)),
                           AG_C_LOGIC};
    ag_c_helper(u, w->lane_dtype, "blend", blend);
    return ag_c_atom(
        ag_c_string(u, "%s_where(%s, %s, %s)", w->vector, x[0].text, x[1].text, x[2].text));
}

const char *ag_c_sum_of_lanes(const ag_c_writer *w, const char *vector) {
    return ag_c_string(w->u, "%s(%s)", ag_c_helper(w->u, w->lane_dtype, "sum_of_lanes", lane_sum),
                       vector);
}
