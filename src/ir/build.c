/* Adding instructions to a program, each once. */
#include "ir/build.h"

#include "ir/hash.h"

#include <math.h>

#define FIRST_TABLE_SIZE 64
#define LONGEST_USER_LIST 8

typedef struct ag_hashed_value {
    uint32_t hash;
    ag_value value; /* plus 1, so that 0 is a free entry */
} hashed_value;

static ag_value fail(ag_builder *b) {
    b->failed = true;
    return 0;
}

static uint64_t mix_words(uint64_t hash, const void *words, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)words + at, sizeof word);
        hash = ag_hash_word(hash, word);
    }
    return hash;
}

/* What an entry of one of the program's arrays must equal, for two instructions to be one. */
static const void *contents(const ag_program *p, const ag_instruction *in, size_t *bytes) {
    switch (in->opcode) {
    case AG_OP_CONSTANT: return *bytes = sizeof p->number.at->bytes, p->number.at[in->number].bytes;
    case AG_OP_PACK:
        return *bytes = sizeof(ag_value) * (size_t)ag_loop_elements(p), p->list.at + in->list;
    case AG_OP_LOAD: {
        const int64_t *stride = p->access.at[in->access].memory.stride;
        return *bytes = stride ? sizeof *stride * (size_t)p->rank : 0, stride;
    }
    default: return *bytes = sizeof in->lane, &in->lane;
    }
}

static uint64_t hash_of(const ag_program *p, const ag_instruction *in) {
    uint64_t x = (uint32_t)in->operand[0], y = (uint32_t)in->operand[1];
    uint64_t hash = ag_hash_word(in->opcode | in->rule << 8 | (uint64_t)in->operand[2] << 16,
                                 x < y ? x << 32 | y : y << 32 | x);
    if (ag_info_of(in)->has == AG_HAS_NOTHING) return hash;
    if (in->opcode == AG_OP_LOAD) {
        const ag_walk *memory = &p->access.at[in->access].memory;
        hash = ag_hash_word(ag_hash_word(hash, (uint64_t)memory->at.offset),
                            (uint64_t)memory->at.base + memory->array);
    }
    size_t bytes;
    const void *words = contents(p, in, &bytes);
    return mix_words(hash, words, bytes);
}

static bool are_equal(const ag_program *p, const ag_instruction *a, const ag_instruction *b) {
    const ag_value *x = a->operand, *y = b->operand;
    if (a->opcode != b->opcode || x[2] != y[2] || a->dtype != b->dtype || a->extent != b->extent ||
        a->rule != b->rule || a->order != b->order)
        return false;
    if (!(x[0] == y[0] && x[1] == y[1]) &&
        !(ag_commutes(a->opcode) && x[0] == y[1] && x[1] == y[0]))
        return false;
    if (ag_info_of(a)->has == AG_HAS_NOTHING) return true;
    if (a->opcode == AG_OP_LOAD) {
        const ag_walk *u = &p->access.at[a->access].memory, *v = &p->access.at[b->access].memory;
        if (u->at.base != v->at.base || u->at.offset != v->at.offset || u->array != v->array)
            return false;
    }
    size_t bytes, other_bytes;
    const void *words = contents(p, a, &bytes), *other = contents(p, b, &other_bytes);
    return bytes == other_bytes && (!bytes || memcmp(words, other, bytes) == 0);
}

static bool can_be_shared(const ag_program *p, const ag_instruction *in) {
    return ag_info_of(in)->has != AG_HAS_ACCESS ||
           (in->opcode == AG_OP_LOAD && !p->access.at[in->access].shared);
}

static bool grow_table(ag_builder *b, size_t size) {
    hashed_value *table = ag_allocate_zeroed(b->memory, (int64_t)size, sizeof *table);
    if (!table) return false;
    for (size_t old = 0; old < b->table_size; old++) {
        size_t k = b->table[old].hash;
        while (b->table[old].value && table[k & (size - 1)].value) k++;
        if (b->table[old].value) table[k & (size - 1)] = b->table[old];
    }
    b->table = table;
    b->table_size = size;
    return true;
}

static ag_value append(ag_builder *b, const ag_instruction *in, ag_value next_user) {
    bool fits = AG_APPEND(b->memory, b->users, (ag_user_link){AG_NO_VALUE, next_user}) &&
                AG_APPEND(b->memory, b->program.code, *in);
    return fits ? b->program.code.count - 1 : fail(b);
}

static ag_value emit_hashed(ag_builder *b, const ag_instruction *in) {
    if (2 * b->hashed >= b->table_size && !grow_table(b, 4 * b->table_size)) return fail(b);
    uint32_t hash = (uint32_t)hash_of(&b->program, in);
    for (size_t k = hash;; k++) {
        hashed_value *entry = &b->table[k & (b->table_size - 1)];
        if (!entry->value) {
            *entry = (hashed_value){hash, append(b, in, AG_NO_VALUE) + 1};
            b->hashed++;
            return entry->value - 1;
        }
        if (entry->hash == hash &&
            are_equal(&b->program, ag_instruction_of(b, entry->value - 1), in))
            return entry->value - 1;
    }
}

ag_value ag_emit_raw(ag_builder *b, ag_instruction in) {
    if (b->failed) return 0;
    if (!can_be_shared(&b->program, &in)) return append(b, &in, AG_NO_VALUE);
    if (!ag_info_of(&in)->operands) return emit_hashed(b, &in);
    ag_value latest = (ag_value)ag_max64(ag_max64(in.operand[0], in.operand[1]), in.operand[2]);
    int length = 0;
    for (ag_value v = b->users.at[latest].first; v != AG_NO_VALUE;
         v = b->users.at[v].next, length++)
        if (are_equal(&b->program, ag_instruction_of(b, v), &in)) return v;
    if (length == LONGEST_USER_LIST) return emit_hashed(b, &in);
    ag_value v = append(b, &in, b->users.at[latest].first);
    return b->users.at[latest].first = v;
}

bool ag_builder_begin(ag_builder *b, ag_bump_allocator memory, int rank, const int64_t *shape) {
    *b = (ag_builder){.program = {.rank = rank, .shape = shape}, .memory = memory};
    b->failed = !grow_table(b, FIRST_TABLE_SIZE);
    ag_emit_number(b, AG_F64, 0); /* what a failed builder gives */
    return !b->failed;
}

/* Emits an instruction that has just added an entry to an array, and takes that back if the
 * instruction was there already. */
static ag_value emit_with_entry(ag_builder *b, ag_instruction in, int32_t *count, int32_t before) {
    int32_t length = b->program.code.count;
    ag_value v = ag_emit_raw(b, in);
    if (b->program.code.count == length) *count = before;
    return v;
}

ag_value ag_emit_element(ag_builder *b, ag_dtype dtype, const void *element) {
    ag_program *p = &b->program;
    ag_number_entry entry = {.real = NAN};
    memcpy(entry.bytes, element, (size_t)ag_dtype_size(dtype));
    if (dtype == AG_F64)
        memcpy(&entry.real, element, sizeof entry.real);
    else if (!ag_is_complex(dtype))
        ag_cast_kernel(dtype, AG_F64)(1, (char *[]){entry.bytes, (char *)&entry.real}, 0);
    ag_instruction in = {AG_OP_CONSTANT, dtype, AG_UNIFORM, .number = p->number.count};
    if (!AG_APPEND(b->memory, p->number, entry)) return fail(b);
    return emit_with_entry(b, in, &p->number.count, in.number);
}

ag_value ag_emit_number(ag_builder *b, ag_dtype dtype, double number) {
    if (dtype == AG_F64) return ag_emit_element(b, dtype, &number);
    ag_number_entry entry;
    ag_cast_kernel(AG_F64, dtype)(1, (char *[]){(char *)&number, entry.bytes}, 0);
    return ag_emit_element(b, dtype, entry.bytes);
}

ag_value ag_emit_access(ag_builder *b, ag_instruction in, const ag_access *access) {
    in.access = b->program.access.count;
    if (!AG_APPEND(b->memory, b->program.access, *access)) return fail(b);
    return emit_with_entry(b, in, &b->program.access.count, in.access);
}

ag_value ag_emit_callback(ag_builder *b, ag_instruction in, int operands, ag_kernel *kernel) {
    static const ag_opcode opcode[] = {AG_OP_CALLBACK1, AG_OP_CALLBACK2, AG_OP_CALLBACK3};
    in.opcode = opcode[operands - 1];
    in.callback = b->program.callback.count;
    return AG_APPEND(b->memory, b->program.callback, kernel) ? ag_emit_raw(b, in) : fail(b);
}

int32_t ag_pool_array(ag_builder *b, const char *data) {
    ag_program *p = &b->program;
    for (int32_t k = 0; k < p->array.count; k++)
        if (p->array.at[k] == data) return k;
    return AG_APPEND(b->memory, p->array, data) ? p->array.count - 1 : fail(b);
}

/* The value that these are the lanes of, in order, or AG_NO_VALUE. */
static ag_value unpacked_from(const ag_builder *b, const ag_value *lanes, int32_t count) {
    ag_value whole = ag_instruction_of(b, lanes[0])->operand[0];
    for (int32_t k = 0; k < count; k++) {
        const ag_instruction *in = ag_instruction_of(b, lanes[k]);
        if (in->opcode != AG_OP_LANE || in->operand[0] != whole || in->lane != k)
            return AG_NO_VALUE;
    }
    return whole;
}

ag_value ag_emit_pack(ag_builder *b, const ag_value *lanes) {
    ag_program *p = &b->program;
    int32_t count = (int32_t)ag_loop_elements(p), same = 1;
    while (same < count && lanes[same] == lanes[0]) same++;
    if (same == count) return lanes[0];
    ag_value whole = unpacked_from(b, lanes, count);
    if (whole != AG_NO_VALUE) return whole;
    ag_instruction in = {AG_OP_PACK, ag_instruction_of(b, lanes[0])->dtype, AG_PER_ELEMENT,
                         .list = p->list.count};
    if (!ag_reserve(b->memory, &p->list.at, p->list.count, &p->list.capacity, count, sizeof *lanes))
        return fail(b);
    memcpy(p->list.at + in.list, lanes, sizeof *lanes * (size_t)count);
    p->list.count += count;
    return emit_with_entry(b, in, &p->list.count, in.list);
}

ag_value ag_emit_lane(ag_builder *b, ag_value x, int32_t lane) {
    const ag_instruction *in = ag_instruction_of(b, x);
    if (in->extent == AG_UNIFORM) return x;
    if (in->opcode == AG_OP_PACK) return b->program.list.at[in->list + lane];
    if (in->opcode != AG_OP_LOAD)
        return ag_emit_raw(
            b, (ag_instruction){AG_OP_LANE, in->dtype, AG_UNIFORM, .operand = {x}, .lane = lane});
    ag_access one = b->program.access.at[in->access];
    one.memory.at.offset += lane * one.memory.stride[0] * ag_dtype_size(in->dtype);
    one.memory.stride = NULL;
    return ag_emit_access(b, (ag_instruction){AG_OP_LOAD, in->dtype, AG_UNIFORM, .access = 0},
                          &one);
}

void ag_guard(ag_builder *b, ag_value x) {
    if (!isfinite(ag_real_constant(&b->program, x))) b->program.code.at[x].guarded = true;
}
