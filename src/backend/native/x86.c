/* The encodings of x86-64, for AVX2 and AVX-512 under the System V calling convention. The two
 * differ in their prefix (VEX or EVEX), and in that a comparison of AVX-512 goes through a mask
 * register. */
#include "backend/native/target.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };
enum { COUNT = RDI, BASES = RSI, INDEX = RCX, TEMPORARY = RAX, MASK = 1, PART = 2 };

/* The first five belong to the function. It must save the others. */
static const uint8_t pointer_register[] = {RDX, R8, R9, R10, R11, RBX, RBP, R12, R13, R14, R15};
#define UNSAVED_POINTERS 5

typedef enum { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 } prefix;
typedef enum { MAP_0F = 1, MAP_0F38, MAP_0F3A } opcode_map;
#define NO_IMMEDIATE (-1)

typedef struct {
    opcode_map map;
    prefix prefix;
    int opcode;
    bool wide;          /* the W bit */
    bool reads_element; /* whatever the width of the registers */
    int immediate;
    /* In partial code. Otherwise an instruction on indexed memory gives zeros past the part. */
    bool keeps_rest; /* it leaves the lanes past the part alone */
} encoding;

typedef struct {
    uint8_t byte[24];
    int count;
} instruction;

static void add_byte(instruction *in, int byte) { in->byte[in->count++] = (uint8_t)byte; }

static void add_word(instruction *in, int32_t word) {
    for (int shift = 0; shift < 32; shift += 8) add_byte(in, (int)((uint32_t)word >> shift));
}

static void put(ag_assembler *a, const instruction *in) { ag_put_bytes(a, in->byte, in->count); }

#define PUT(a, ...) ag_put_bytes(a, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static bool is_evex(const ag_assembler *a) { return a->target->vector_bytes == 64; }
static bool is_double(const ag_assembler *a) { return a->dtype == AG_F64; }
static int element_bytes(const ag_assembler *a) { return is_double(a) ? 8 : 4; }

/* The ModRM byte, the SIB byte and the displacement. A short displacement counts in `unit`s. */
static void add_address(instruction *in, int reg, int base, bool indexed, int32_t offset,
                        int unit) {
    bool needs_sib = indexed || (base & 7) == RSP, absent = offset == 0 && (base & 7) != RBP;
    bool is_short = offset % unit == 0 && offset / unit >= INT8_MIN && offset / unit <= INT8_MAX;
    add_byte(in, (absent     ? 0
                  : is_short ? 1
                             : 2)
                         << 6 |
                     (reg & 7) << 3 | (needs_sib ? RSP : base & 7));
    if (needs_sib) add_byte(in, (indexed ? INDEX : RSP) << 3 | (base & 7));
    if (!absent && is_short) add_byte(in, offset / unit);
    if (!is_short) add_word(in, offset);
}

/* A 64-bit mov or lea. */
static void from_address(ag_assembler *a, int opcode, int reg, int base, int32_t offset) {
    instruction in = {{(uint8_t)(0x48 | reg >> 3 << 2 | base >> 3), (uint8_t)opcode}, 2};
    add_address(&in, reg, base, false, offset, 1);
    put(a, &in);
}

static void load_base(ag_assembler *a, int reg, int32_t base) {
    from_address(a, 0x8B, reg, BASES, base * (int32_t)sizeof(char *));
}

/* The bits of an EVEX prefix that name a mask, and ask for zeros outside it. */
static int masking(const ag_assembler *a, encoding e, ag_machine_operand last) {
    if (!a->partial) return 0;
    return e.keeps_rest ? PART : ag_in_memory(last) && last.indexed ? 0x80 | PART : 0;
}

/* An instruction with a VEX or EVEX prefix. An unused `second` register is 0. */
static void encode(ag_assembler *a, encoding e, int reg, int second, ag_machine_operand last) {
    bool memory = ag_in_memory(last);
    int rm = !memory                          ? last.vector
             : last.pointer == AG_NO_REGISTER ? TEMPORARY
                                              : pointer_register[last.pointer];
    if (memory && rm == TEMPORARY) load_base(a, TEMPORARY, last.base);
    int extensions = (reg >> 3 & 1) << 7 | (rm >> 4 & 1) << 6 | (rm >> 3 & 1) << 5, unit = 1;
    int middle = e.wide << 7 | (~second & 15) << 3 | (int)e.prefix;
    instruction in = {.count = 0};
    if (is_evex(a)) {
        bool broadcasts = memory && last.splat && !e.reads_element;
        add_byte(&in, 0x62);
        add_byte(&in, (~(extensions | (reg & 16)) & 0xF0) | (int)e.map);
        add_byte(&in, middle | 4);
        add_byte(&in, masking(a, e, last) | (a->scalar ? 0 : 2) << 5 | broadcasts << 4 |
                          (~second >> 4 & 1) << 3);
        unit = broadcasts || e.reads_element ? element_bytes(a) : 64;
    } else if (e.map == MAP_0F && !e.wide && rm < 8) {
        add_byte(&in, 0xC5);
        add_byte(&in, (~extensions & 0x80) | middle | !a->scalar << 2);
    } else {
        add_byte(&in, 0xC4);
        add_byte(&in, (~extensions & 0xE0) | (int)e.map);
        add_byte(&in, middle | !a->scalar << 2);
    }
    add_byte(&in, e.opcode);
    if (memory)
        add_address(&in, reg, rm, last.indexed, last.offset, unit);
    else
        add_byte(&in, 0xC0 | (reg & 7) << 3 | (rm & 7));
    if (e.immediate != NO_IMMEDIATE) add_byte(&in, e.immediate);
    put(a, &in);
}

/* An instruction of SSE's first map, whose prefix tells the type, on whole registers. */
static encoding packed(const ag_assembler *a, int opcode) {
    return (encoding){MAP_0F, is_double(a) ? PREFIX_66 : PREFIX_NONE, opcode,
                      is_evex(a) && is_double(a), .immediate = NO_IMMEDIATE};
}

/* The same, but in scalar code on one element. */
static encoding arithmetic(const ag_assembler *a, int opcode) {
    encoding e = packed(a, opcode);
    if (a->scalar) e.prefix = is_double(a) ? PREFIX_F2 : PREFIX_F3, e.reads_element = true;
    return e;
}

/* An instruction of a later map. */
static encoding extended(const ag_assembler *a, opcode_map map, int opcode, int immediate) {
    return (encoding){
        map, PREFIX_66, opcode, is_evex(a) && is_double(a), a->scalar, .immediate = immediate};
}

static void move(ag_assembler *a, int vector, ag_machine_operand from) {
    encoding e = ag_in_memory(from) ? arithmetic(a, 0x10) : packed(a, 0x28);
    if (ag_in_memory(from) && from.splat && !a->scalar) {
        e = extended(a, MAP_0F38, 0x18 + is_double(a), NO_IMMEDIATE);
        e.reads_element = true;
    }
    encode(a, e, vector, 0, from);
}

static void store(ag_assembler *a, ag_machine_operand to, int vector) {
    encoding e = arithmetic(a, 0x11);
    e.keeps_rest = to.indexed;
    encode(a, e, vector, 0, to);
}

enum { EQUAL = 0, UNORDERED = 3, NOT_EQUAL = 4, LESS = 0x11, LESS_OR_EQUAL = 0x12 };

static void compare_into(ag_assembler *a, int predicate, int result, const ag_machine_operand *x) {
    encoding e = arithmetic(a, 0xC2);
    e.immediate = predicate, e.keeps_rest = true;
    encode(a, e, result, x[0].vector, x[1]);
}

static void compare(ag_assembler *a, int predicate, int result, const ag_machine_operand *x) {
    compare_into(a, predicate, is_evex(a) ? MASK : result, x);
    if (!is_evex(a)) return;
    encoding mask_to_vector = {MAP_0F38, PREFIX_F3, 0x38, is_double(a), .immediate = NO_IMMEDIATE};
    encode(a, mask_to_vector, result, 0, ag_in_register(MASK));
}

/* A scalar instruction of one operand takes the rest of its result from a second. */
static void unary(ag_assembler *a, encoding e, int result, ag_machine_operand x) {
    encode(a, e, result, a->scalar ? x.vector : 0, x);
}

enum { DOWNWARD = 9, UPWARD = 10, AS_SET = 12 };

static void round_to_whole(ag_assembler *a, int how, int result, ag_machine_operand x) {
    unary(a, extended(a, MAP_0F3A, 0x08 + is_double(a) + 2 * a->scalar, how), result, x);
}

static void blend(ag_assembler *a, int result, const ag_machine_operand *x) {
    if (!is_evex(a)) {
        encode(a, extended(a, MAP_0F3A, 0x4A + is_double(a), x[0].vector << 4), result, x[2].vector,
               x[1]);
        return;
    }
    /* The truth table of vpternlog, for whichever operand comes first since it is overwritten. */
    static const int table[] = {0xCA, 0xE2, 0xB8};
    int first = x[0].vector == result ? 0 : x[1].vector == result ? 1 : 2;
    encode(a, extended(a, MAP_0F3A, 0x25, table[first]), result, x[first == 0].vector,
           x[first == 2 ? 1 : 2]);
}

/* The digits of each form say which of its operands are x, y and z. The first is overwritten, and
 * only the third can be memory. */
static void multiply_add(ag_assembler *a, int variant, int result, const ag_machine_operand *x) {
    enum { FORM_132 = 0x98, FORM_213 = 0xA8, FORM_231 = 0xB8 };
    int form = x[2].vector == result ? FORM_231 : ag_in_memory(x[2]) ? FORM_213 : FORM_132;
    int other = form == FORM_231 ? !ag_in_memory(x[0]) : x[0].vector == result;
    encoding e = extended(a, MAP_0F38, form + 2 * variant + a->scalar, NO_IMMEDIATE);
    e.wide = is_double(a);
    ag_machine_operand second = x[form == FORM_231 ? !other : form == FORM_213 ? other : 2];
    encode(a, e, result, second.vector, x[form == FORM_213 ? 2 : other]);
}

/* Integers have the prefix 66 at either size, and an opcode for each. */
static encoding integer(const ag_assembler *a, int words, int double_words) {
    encoding e = packed(a, is_double(a) ? double_words : words);
    e.prefix = PREFIX_66;
    return e;
}

enum { LEFT = 6, RIGHT = 2 };

static void shift(ag_assembler *a, int direction, int result, const ag_machine_operand *x) {
    encoding e = integer(a, 0x72, 0x73);
    e.immediate = x[1].offset;
    encode(a, e, direction, result, x[0]);
}

static void add(ag_assembler *a, int result, const ag_machine_operand *x) {
    encoding e = arithmetic(a, 0x58);
    e.keeps_rest = x[1].vector == result;
    encode(a, e, result, x[0].vector, x[1]);
}

static void compute(ag_assembler *a, ag_machine_op op, int result, const ag_machine_operand *x) {
    switch (op) {
    case AG_MACHINE_ADD: add(a, result, x); break;
    case AG_MACHINE_SUB: encode(a, arithmetic(a, 0x5C), result, x[0].vector, x[1]); break;
    case AG_MACHINE_MUL: encode(a, arithmetic(a, 0x59), result, x[0].vector, x[1]); break;
    case AG_MACHINE_DIV: encode(a, arithmetic(a, 0x5E), result, x[0].vector, x[1]); break;
    case AG_MACHINE_AND: encode(a, packed(a, 0x54), result, x[0].vector, x[1]); break;
    case AG_MACHINE_OR: encode(a, packed(a, 0x56), result, x[0].vector, x[1]); break;
    case AG_MACHINE_XOR: encode(a, packed(a, 0x57), result, x[0].vector, x[1]); break;
    case AG_MACHINE_AT_MOST: encode(a, arithmetic(a, 0x5D), result, x[0].vector, x[1]); break;
    case AG_MACHINE_AT_LEAST: encode(a, arithmetic(a, 0x5F), result, x[0].vector, x[1]); break;
    case AG_MACHINE_ADD_BITS: encode(a, integer(a, 0xFE, 0xD4), result, x[0].vector, x[1]); break;
    case AG_MACHINE_SUB_BITS: encode(a, integer(a, 0xFA, 0xFB), result, x[0].vector, x[1]); break;
    case AG_MACHINE_SHIFT_LEFT: shift(a, LEFT, result, x); break;
    case AG_MACHINE_SHIFT_RIGHT: shift(a, RIGHT, result, x); break;
    case AG_MACHINE_EQ: compare(a, EQUAL, result, x); break;
    case AG_MACHINE_NE: compare(a, NOT_EQUAL, result, x); break;
    case AG_MACHINE_LT: compare(a, LESS, result, x); break;
    case AG_MACHINE_LE: compare(a, LESS_OR_EQUAL, result, x); break;
    case AG_MACHINE_SQRT: unary(a, arithmetic(a, 0x51), result, x[0]); break;
    case AG_MACHINE_FLOOR: round_to_whole(a, DOWNWARD, result, x[0]); break;
    case AG_MACHINE_CEIL: round_to_whole(a, UPWARD, result, x[0]); break;
    case AG_MACHINE_ROUND: round_to_whole(a, AS_SET, result, x[0]); break;
    case AG_MACHINE_SELECT: blend(a, result, x); break;
    case AG_MACHINE_FMADD: multiply_add(a, 0, result, x); break;
    case AG_MACHINE_FMSUB: multiply_add(a, 1, result, x); break;
    case AG_MACHINE_FNMADD: multiply_add(a, 2, result, x); break;
    }
}

static bool takes_memory(const ag_assembler *a, ag_machine_op op, ag_machine_operand memory) {
    switch (op) {
    case AG_MACHINE_SQRT:
    case AG_MACHINE_FLOOR:
    case AG_MACHINE_CEIL:
    case AG_MACHINE_ROUND:
    case AG_MACHINE_SHIFT_LEFT:
    case AG_MACHINE_SHIFT_RIGHT:
    case AG_MACHINE_SELECT: return false;
    case AG_MACHINE_ADD_BITS:
    case AG_MACHINE_SUB_BITS:
    case AG_MACHINE_AND:
    case AG_MACHINE_OR:
    case AG_MACHINE_XOR: return !a->scalar && (is_evex(a) || !memory.splat);
    default: return a->scalar || is_evex(a) || !memory.splat;
    }
}

static ag_overwritten overwrites(const ag_assembler *a, ag_machine_op op) {
    return op == AG_MACHINE_SELECT && !is_evex(a) ? AG_OVERWRITES_NONE : AG_OVERWRITES_ANY;
}

static void push_or_pop(ag_assembler *a, int opcode, int reg) {
    if (reg >= R8) PUT(a, 0x41);
    PUT(a, (uint8_t)(opcode + (reg & 7)));
}

static void enter(ag_assembler *a, ag_registers_used used) {
    PUT(a, 0xF3, 0x0F, 0x1E, 0xFA); /* endbr64, since the function is called through a pointer */
    for (int k = UNSAVED_POINTERS; k < used.pointers; k++)
        push_or_pop(a, 0x50, pointer_register[k]);
    PUT(a, 0x31, 0xC0 | INDEX << 3 | INDEX); /* xor */
}

static void leave(ag_assembler *a, ag_registers_used used, int result) {
    for (int k = used.pointers - 1; k >= UNSAVED_POINTERS; k--)
        push_or_pop(a, 0x58, pointer_register[k]);
    PUT(a, 0xB8, (uint8_t)result, 0, 0, 0); /* mov eax */
    PUT(a, 0xC5, 0xF8, 0x77, 0xC3);         /* vzeroupper; ret */
}

static void advance(ag_assembler *a, int pointer, int32_t bytes) {
    if (bytes) from_address(a, 0x8D, pointer_register[pointer], pointer_register[pointer], bytes);
}

static void bind_base(ag_assembler *a, int pointer, int32_t base, int32_t displacement) {
    load_base(a, pointer_register[pointer], base);
    advance(a, pointer, displacement);
}

/* Ends an instruction with the distance from its end to `position`, and returns its end. */
static int32_t put_relative(ag_assembler *a, instruction in, int32_t position) {
    add_word(&in, position - (a->code.count + in.count + 4));
    put(a, &in);
    return a->code.count;
}

static void bind_code(ag_assembler *a, int pointer, int32_t position) {
    int reg = pointer_register[pointer];
    instruction lea = {{(uint8_t)(0x48 | reg >> 3 << 2), 0x8D, (uint8_t)((reg & 7) << 3 | 5)}, 3};
    put_relative(a, lea, position);
}

enum { IF_ZERO = 0x84, IF_NOT_ZERO = 0x85, IF_PARITY = 0x8A, IF_LESS = 0x8C, IF_NOT_LESS = 0x8D };

static int32_t jump_if(ag_assembler *a, int condition, int32_t position) {
    return put_relative(a, (instruction){{0x0F, (uint8_t)condition}, 2}, position);
}

static int32_t jump(ag_assembler *a) { return put_relative(a, (instruction){{0xE9}, 1}, 0); }

static void land(ag_assembler *a, int32_t jump_end) {
    instruction distance = {.count = 0};
    add_word(&distance, a->code.count - jump_end);
    if (!a->failed) memcpy(a->code.at + jump_end - 4, distance.byte, 4);
}

static int32_t jump_if_nan(ag_assembler *a, int vector, int scratch) {
    ag_machine_operand x[] = {ag_in_register(vector), ag_in_register(vector)};
    if (a->scalar) {
        encode(a, packed(a, 0x2E), vector, 0, x[0]); /* vucomis */
        return jump_if(a, IF_PARITY, 0);
    }
    compare_into(a, UNORDERED, is_evex(a) ? MASK : scratch, x);
    if (is_evex(a))
        PUT(a, 0xC5, 0xF8, 0x98, 0xC0 | MASK << 3 | MASK); /* kortestw */
    else
        encode(a, extended(a, MAP_0F38, 0x0E, NO_IMMEDIATE), scratch, 0, ag_in_register(scratch));
    return jump_if(a, IF_NOT_ZERO, 0);
}

enum { ADD_TO = 0xC0, SUBTRACT_FROM = 0xE8 };

static void adjust(ag_assembler *a, int how, int reg, int amount) {
    bool is_short = amount <= INT8_MAX;
    instruction in = {{0x48, is_short ? 0x83 : 0x81, (uint8_t)(how | reg)}, 3};
    (is_short ? add_byte : add_word)(&in, amount);
    if (amount) put(a, &in);
}

static void skip(ag_assembler *a, int passed, int returned) {
    adjust(a, ADD_TO, INDEX, passed * element_bytes(a));
    adjust(a, ADD_TO, COUNT, returned);
}

static int32_t begin_loop(ag_assembler *a, int lanes) {
    adjust(a, SUBTRACT_FROM, COUNT, lanes);
    return jump_if(a, IF_LESS, 0);
}

static void end_loop(ag_assembler *a, int lanes, int32_t begun) {
    skip(a, lanes, 0);
    adjust(a, SUBTRACT_FROM, COUNT, lanes);
    jump_if(a, IF_NOT_LESS, begun);
    land(a, begun);
    skip(a, 0, lanes);
}

static int32_t begin_part(ag_assembler *a) {
    PUT(a, 0x83, 0xC8, 0xFF);                               /* or eax, -1 */
    PUT(a, 0xC4, 0xE2, (~COUNT & 15) << 3, 0xF5, 0xC0);     /* bzhi eax, eax, edi */
    PUT(a, 0xC5, 0xF8, 0x92, 0xC0 | PART << 3 | TEMPORARY); /* kmovw */
    return jump_if(a, IF_ZERO, 0);
}

#define X86                                                                                        \
    .pointers = sizeof pointer_register, .overwrites = overwrites, .enter = enter, .leave = leave, \
    .bind_base = bind_base, .bind_code = bind_code, .begin_loop = begin_loop,                      \
    .end_loop = end_loop, .skip = skip, .advance = advance, .jump = jump,                          \
    .jump_if_nan = jump_if_nan, .land = land, .move = move, .store = store,                        \
    .takes_memory = takes_memory, .compute = compute

const ag_target ag_avx2_target = {.vector_bytes = 32, .vectors = 16, .spill_bias = 4, X86};
const ag_target ag_avx512_target = {.vector_bytes = 64,
                                    .vectors = 32,
                                    .splat_operands = true,
                                    .spill_bias = 128,
                                    .for_comparisons = &ag_avx2_target,
                                    .begin_part = begin_part,
                                    X86};
