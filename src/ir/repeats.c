/* Finding the repeats in a program without lanes, and running them in lanes.
 *
 * The shape of a value is a hash of how it is computed, whatever constants and addresses it starts
 * from. Values of a common shape form connected components, such as the stages of a controller,
 * each with its derivatives. Components that are the same instruction for instruction become one
 * copy in lanes; their leaves are packed, and what others need of them is taken from its lane. */
#include "ir/build.h"

#include "ir/hash.h"

#include <stdlib.h>

#define NONE (-1)

typedef struct {
    uint64_t shape;
    int32_t component; /* a value of the same component, on the way to its root; NONE outside any */
    int32_t position;  /* in its component, once listed */
    ag_value copy;     /* in the new program, or AG_NO_VALUE */
    int32_t lane;      /* of that copy, or NONE if the copy is the value itself */
    int32_t size, start, listed; /* of the component that it is the root of */
    bool late;                   /* it needs a value of some component, and is in none */
} node;

typedef struct {
    uint64_t signature;
    int32_t start, size;
} component;

typedef struct {
    const ag_program *p;
    ag_builder *b;
    int32_t lanes;
    node *node;
    ag_value *member;  /* the values of each component, component after component */
    ag_value *scratch; /* for a walk's stack, and for lanes */
    AG_VECTOR_OF(component) components;
} finder;

static const ag_instruction *at(const finder *f, ag_value v) { return &f->p->code.at[v]; }

/* Operand k, in an order that depends on the shapes and not on how a sum was written. */
static ag_value operand_of(const finder *f, ag_value v, int k) {
    const ag_value *x = at(f, v)->operand;
    bool swapped = ag_commutes(at(f, v)->opcode) && f->node[x[0]].shape > f->node[x[1]].shape;
    return x[swapped ? !k : k];
}

static uint64_t hash_of_kind(const ag_instruction *in) {
    return ag_hash_word(0,
                        in->opcode | in->dtype << 8 | in->rule << 16 | (uint64_t)in->order << 24);
}

static void find_shapes(finder *f) {
    for (ag_value v = 0; v < f->p->code.count; v++) {
        const ag_instruction *in = at(f, v);
        uint64_t shape = hash_of_kind(in);
        if (in->opcode == AG_OP_LOAD)
            shape = ag_hash_word(shape, f->p->access.at[in->access].memory.at.base);
        for (int k = 0; k < ag_info_of(in)->operands; k++)
            shape = ag_hash_word(shape, f->node[operand_of(f, v, k)].shape);
        f->node[v] = (node){shape, NONE, NONE, AG_NO_VALUE, NONE, .late = false};
    }
}

static int32_t root_of(const finder *f, int32_t v) {
    while (f->node[v].component != v)
        v = f->node[v].component = f->node[f->node[v].component].component;
    return v;
}

typedef struct {
    uint64_t shape;
    int64_t count;
} tally;

/* Shapes that find no place count as rare: a table that full has no repeats to speak of. */
static tally *tally_of(tally *table, size_t size, uint64_t shape) {
    for (size_t k = 0; k < 16; k++) {
        tally *entry = &table[(shape + k) & (size - 1)];
        if (!entry->count || entry->shape == shape) return entry->shape = shape, entry;
    }
    return NULL;
}

/* The first and the last of a row of stages are often a little different, so not all need agree. */
static bool join_components(finder *f) {
    size_t size = 64;
    while (size < 4 * (size_t)f->p->code.count / (size_t)f->lanes) size *= 2;
    tally *table = ag_allocate_zeroed(f->b->memory, (int64_t)size, sizeof *table), *entry;
    for (ag_value v = 0; table && v < f->p->code.count; v++)
        if ((entry = tally_of(table, size, f->node[v].shape))) entry->count++;
    for (ag_value v = 0; table && v < f->p->code.count; v++) {
        const ag_instruction *in = at(f, v);
        node *own = &f->node[v];
        bool in_component = false;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            own->late |= f->node[in->operand[k]].late;
            in_component |= f->node[in->operand[k]].component != NONE;
        }
        entry = tally_of(table, size, own->shape);
        if (own->late || !ag_is_elementwise_opcode(in) || !entry ||
            4 * entry->count < 3L * f->lanes) {
            own->late |= in_component;
            continue;
        }
        own->component = v;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            if (f->node[in->operand[k]].component == NONE) continue;
            int32_t a = root_of(f, v), b = root_of(f, in->operand[k]);
            f->node[a > b ? a : b].component = a > b ? b : a;
        }
    }
    return table;
}

/* Lists a value in its component, after all of that component which it needs. */
static void list_depth_first(finder *f, ag_value first) {
    int32_t depth = 0;
    if (f->node[first].component != NONE && f->node[first].position == NONE)
        f->scratch[depth++] = first;
    while (depth) {
        ag_value v = f->scratch[depth - 1], next = AG_NO_VALUE;
        for (int k = ag_info_of(at(f, v))->operands - 1; k >= 0; k--) {
            ag_value x = operand_of(f, v, k);
            if (f->node[x].component != NONE && f->node[x].position == NONE) next = x;
        }
        if (next != AG_NO_VALUE) {
            f->scratch[depth++] = next;
            continue;
        }
        node *root = &f->node[root_of(f, v)];
        f->member[root->start + (f->node[v].position = root->listed++)] = v;
        depth--;
    }
}

typedef struct {
    uint64_t shape;
    ag_value v;
} shaped;

static int by_shape(const void *first, const void *second) {
    const shaped *a = first, *b = second;
    return a->shape != b->shape ? (a->shape > b->shape) - (a->shape < b->shape) : a->v - b->v;
}

/* Equal components must list their values in the same order, however those were made. So the lists
 * start from what uses a component, and then from the values that only a guard needs, by their
 * shapes.
 */
static bool list_members(finder *f) {
    int32_t count = f->p->code.count, start = 0;
    for (ag_value v = 0; v < count; v++)
        if (f->node[v].component != NONE) f->node[root_of(f, v)].size++;
    for (ag_value v = 0; v < count; v++) f->node[v].start = start, start += f->node[v].size;
    for (ag_value v = 0; v < count; v++)
        for (int k = 0; f->node[v].late && k < ag_info_of(at(f, v))->operands; k++)
            list_depth_first(f, at(f, v)->operand[k]);
    AG_VECTOR_OF(shaped) rest = {0};
    for (ag_value v = 0; v < count; v++)
        if (f->node[v].component != NONE && f->node[v].position == NONE &&
            !AG_APPEND(f->b->memory, rest, (shaped){f->node[v].shape, v}))
            return false;
    if (rest.count) qsort(rest.at, (size_t)rest.count, sizeof *rest.at, by_shape);
    for (int32_t k = 0; k < rest.count; k++) list_depth_first(f, rest.at[k].v);
    return true;
}

static int by_signature(const void *first, const void *second) {
    const component *a = first, *b = second;
    if (a->signature == b->signature) return a->start - b->start;
    return a->signature > b->signature ? 1 : -1;
}

static bool sort_components(finder *f) {
    for (const node *root = f->node; root < f->node + f->p->code.count; root++) {
        component next = {0, root->start, root->size};
        for (const ag_value *v = f->member + next.start; v < f->member + next.start + next.size;
             v++) {
            next.signature = ag_hash_word(next.signature, f->node[*v].shape);
            for (int k = 0; k < ag_info_of(at(f, *v))->operands; k++)
                next.signature =
                    ag_hash_word(next.signature, f->node[operand_of(f, *v, k)].position + 1);
        }
        if (next.size && !AG_APPEND(f->b->memory, f->components, next)) return false;
    }
    if (f->components.count)
        qsort(f->components.at, (size_t)f->components.count, sizeof(component), by_signature);
    return true;
}

/* A signature is only a hash. */
static bool are_alike(const finder *f, const component *a, const component *b) {
    bool alike = a->signature == b->signature && a->size == b->size;
    for (int32_t i = 0; alike && i < a->size; i++) {
        ag_value u = f->member[a->start + i], v = f->member[b->start + i];
        alike = hash_of_kind(at(f, u)) == hash_of_kind(at(f, v));
        for (int k = 0; alike && k < ag_info_of(at(f, u))->operands; k++)
            alike = f->node[operand_of(f, u, k)].position == f->node[operand_of(f, v, k)].position;
    }
    return alike;
}

static ag_value uniform_copy(const finder *f, ag_value v) {
    const node *n = &f->node[v];
    return n->lane == NONE ? n->copy : ag_emit_lane(f->b, n->copy, n->lane);
}

static void copy_alone(finder *f, ag_value v) {
    ag_instruction in = *at(f, v);
    for (int k = 0; k < ag_info_of(&in)->operands; k++)
        in.operand[k] = uniform_copy(f, in.operand[k]);
    if (in.opcode == AG_OP_CONSTANT)
        f->node[v].copy = ag_emit_element(f->b, in.dtype, f->p->number.at[in.number].bytes);
    else if (ag_info_of(&in)->has == AG_HAS_ACCESS)
        f->node[v].copy = ag_emit_access(f->b, in, &f->p->access.at[in.access]);
    else
        f->node[v].copy = ag_emit_raw(f->b, in);
    if (in.guarded) ag_guard(f->b, f->node[v].copy);
}

/* Lanes past the last component repeat it. */
static void copy_in_lanes(finder *f, const component *alike, int32_t count) {
    for (int32_t i = 0; i < alike->size; i++) {
        ag_value first = f->member[alike->start + i];
        ag_instruction in = *at(f, first);
        for (int k = 0; k < ag_info_of(&in)->operands; k++) {
            const node *x = &f->node[operand_of(f, first, k)];
            for (int32_t lane = 0; x->component == NONE && lane < f->lanes; lane++) {
                ag_value v = f->member[alike[ag_min64(lane, count - 1)].start + i];
                f->scratch[lane] = f->node[operand_of(f, v, k)].copy;
            }
            in.operand[k] = x->component == NONE ? ag_emit_pack(f->b, f->scratch) : x->copy;
        }
        in.guarded = false;
        ag_value copy = ag_emit_elementwise(f->b, in);
        for (int32_t lane = 0; lane < count; lane++) {
            ag_value v = f->member[alike[lane].start + i];
            f->node[v].copy = copy, f->node[v].lane = lane;
            if (at(f, v)->guarded) ag_guard(f->b, copy);
        }
    }
}

static void copy_components(finder *f) {
    const component *end = f->components.at + f->components.count;
    for (const component *first = f->components.at; first < end;) {
        int32_t count = 1;
        while (count < f->lanes && first + count < end && are_alike(f, first, first + count))
            count++;
        bool fills_lanes = count > 1 && 4L * count >= f->lanes;
        if (fills_lanes) copy_in_lanes(f, first, count);
        for (const component *last = first + count; first < last; first++)
            for (int32_t i = 0; !fills_lanes && i < first->size; i++)
                copy_alone(f, f->member[first->start + i]);
    }
}

bool ag_roll_repeats(const ag_program *p, int64_t lanes, ag_bump_allocator memory, ag_builder *b) {
    const int64_t *shape = ag_allocate_copy(memory, &lanes, sizeof lanes);
    if (!shape || !ag_builder_begin(b, memory, 1, shape)) return false;
    b->program.speculative = p->speculative;
    b->program.row_rank = 1;
    finder f = {p,
                b,
                (int32_t)lanes,
                ag_allocate(memory, p->code.count, sizeof *f.node),
                ag_allocate(memory, p->code.count, sizeof *f.member),
                ag_allocate(memory, ag_max64(p->code.count, lanes), sizeof *f.scratch),
                .components = {0}};
    if (!f.node || !f.member || !f.scratch) return false;
    find_shapes(&f);
    if (!join_components(&f) || !list_members(&f) || !sort_components(&f) || !f.components.count)
        return false;
    for (ag_value v = 0; v < p->code.count; v++)
        if (f.node[v].component == NONE && !f.node[v].late) copy_alone(&f, v);
    copy_components(&f);
    for (ag_value v = 0; v < p->code.count; v++)
        if (f.node[v].late) copy_alone(&f, v);
    return !b->failed;
}
