/* The encodings of AArch64 with NEON, under its standard calling convention (AAPCS64).
 *
 * An address is a register plus either a short offset or a second register. Any other takes an
 * anchor: a register that is set to point near the operand, and then serves its neighbours too. */
#include "backend/native/target.h"

/* x18 belongs to the platform, and is never touched. */
enum { COUNT, BASES, INDEX, FIRST_ANCHOR = 12, TEMPORARY = 17, STACK = 31 };
_Static_assert(FIRST_ANCHOR + AG_ANCHORS == TEMPORARY, "the anchors fill x12 to x16");

/* The function must save x19 to x28, and the low halves of v8 to v15. So these come last. */
enum { UNSAVED_POINTERS = 9, SAVED_POINTERS = 10, UNSAVED_VECTORS = 24, SAVED_VECTORS = 8 };

static int pointer_register(int pointer) {
    return pointer < UNSAVED_POINTERS ? 3 + pointer : 19 + pointer - UNSAVED_POINTERS;
}

static int vector_register(int vector) {
    return vector < 8 ? vector : vector < UNSAVED_VECTORS ? vector + 8 : vector - 16;
}

#define WORD 4 /* the bytes of any instruction */

static void write_word(uint8_t *to, uint32_t word) {
    for (int k = 0; k < WORD; k++) to[k] = (uint8_t)(word >> 8 * k);
}

/* An instruction with up to three registers, in the order of assembly language. */
static void put(ag_assembler *a, uint32_t bits, int d, int n, int m) {
    uint8_t bytes[WORD];
    write_word(bytes, bits | (uint32_t)(m << 16 | n << 5 | d));
    ag_put_bytes(a, bytes, WORD);
}

/* The low `width` bits of a number, moved up to bit `at`. */
static uint32_t field(int64_t number, int width, int at) {
    return ((uint32_t)number & ((1U << width) - 1)) << at;
}

static bool fits(int64_t number, int width) {
    return number >= -(1LL << (width - 1)) && number < 1LL << (width - 1);
}

static bool is_double(const ag_assembler *a) { return a->dtype == AG_F64; }
static int element_bytes(const ag_assembler *a) { return is_double(a) ? 8 : 4; }

#define ADD_IMMEDIATE 0x91000000
#define ADD_REGISTER 0x8B000000
#define SUBTRACTS (1U << 30)
#define SETS_FLAGS (1U << 29)
#define TIMES_4096 (1U << 22)

/* Sets `to` to `from` plus an amount. A large one passes through the temporary. */
static void add_constant(ag_assembler *a, int to, int from, int64_t amount) {
    uint32_t sign = amount < 0 ? SUBTRACTS : 0;
    int64_t size = amount < 0 ? -amount : amount, high = size >> 12, low = size & 0xFFF;
    if (high > 0xFFF) {
        put(a, 0xD2800000 | field(size, 16, 5), TEMPORARY, 0, 0);       /* movz */
        put(a, 0xF2A00000 | field(size >> 16, 16, 5), TEMPORARY, 0, 0); /* movk, the next 16 bits */
        put(a, ADD_REGISTER | sign, to, from, TEMPORARY);
        return;
    }
    if (high) put(a, ADD_IMMEDIATE | sign | TIMES_4096 | field(high, 12, 10), to, from, 0);
    if (low) put(a, ADD_IMMEDIATE | sign | field(low, 12, 10), to, high ? to : from, 0);
}

/* The register that holds `from` plus an amount: `to`, unless there is nothing to add. */
static int displaced(ag_assembler *a, int to, int from, int64_t amount) {
    add_constant(a, to, from, amount);
    return amount ? to : from;
}

static void load_base(ag_assembler *a, int to, int32_t base) {
    int table = displaced(a, to, BASES, (int64_t)(base & ~0xFFF) * 8);
    put(a, 0xF9400000 | field(base, 12, 10), to, table, 0); /* ldr */
}

/* Anchors hold only in straight code, and for as long as the pointers and the index do. */
static void forget_anchors(ag_assembler *a) { a->anchors_set = 0; }

/* A register that holds exactly this address. */
static int register_at(ag_assembler *a, ag_machine_operand x) {
    bool bound = x.pointer != AG_NO_REGISTER;
    if (bound && !x.indexed && !x.offset) return pointer_register(x.pointer);
    for (int k = 0; k < AG_ANCHORS && k < a->anchors_set; k++)
        if (ag_same_address(a->anchor[k], x)) return FIRST_ANCHOR + k;
    int oldest = a->anchors_set++ % AG_ANCHORS, anchor = FIRST_ANCHOR + oldest;
    int from = bound ? pointer_register(x.pointer) : anchor;
    a->anchor[oldest] = x;
    if (!bound) load_base(a, anchor, x.base);
    if (x.indexed) put(a, ADD_REGISTER, anchor, from, INDEX);
    add_constant(a, anchor, x.indexed ? anchor : from, x.offset);
    return anchor;
}

/* An offset in an instruction counts up to 4095 of what it moves, or else up to 255 bytes either
 * way. This is the part of an operand's offset that its instruction takes. */
static int32_t short_offset(int32_t offset, int bytes) {
    return fits(offset, 9) ? offset : offset & 0xFFF * bytes;
}

#define LOADS (1U << 22)

static void load_or_store(ag_assembler *a, uint32_t direction, int vector, ag_machine_operand x) {
    int bytes = a->scalar ? element_bytes(a) : 16, t = vector_register(vector);
    uint32_t bits = direction | (!a->scalar ? 0x3C800000 : is_double(a) ? 0xFC000000 : 0xBC000000);
    if (x.indexed && !x.offset) {
        x.indexed = false;
        put(a, bits | 0x206800, t, register_at(a, x), INDEX);
        return;
    }
    int32_t offset = short_offset(x.offset, bytes);
    x.offset -= offset;
    bits |= offset >= 0 && offset % bytes == 0 ? 1U << 24 | field(offset / bytes, 12, 10)
                                               : field(offset, 9, 12);
    put(a, bits, t, register_at(a, x), 0);
}

/* ld1r takes no offset at all. */
static void load_splat(ag_assembler *a, int vector, ag_machine_operand x) {
    int32_t offset = x.offset;
    x.offset = 0;
    int address = displaced(a, TEMPORARY, register_at(a, x), offset);
    put(a, 0x4D40C800 | field(is_double(a), 1, 10), vector_register(vector), address, 0);
}

/* These work on all 16 bytes, whatever the type. */
#define AND 0x4E201C00
#define ORR 0x4EA01C00
#define EOR 0x6E201C00
#define NOT 0x6E205800
#define BSL 0x6E601C00 /* d = d ? n : m */
#define BIT 0x6EA01C00 /* d = m ? n : d */
#define BIF 0x6EE01C00 /* d = m ? d : n */

static void move(ag_assembler *a, int vector, ag_machine_operand from) {
    if (!ag_in_memory(from))
        put(a, ORR, vector_register(vector), vector_register(from.vector),
            vector_register(from.vector));
    else if (from.splat && !a->scalar)
        load_splat(a, vector, from);
    else
        load_or_store(a, LOADS, vector, from);
}

static void store(ag_assembler *a, ag_machine_operand to, int vector) {
    load_or_store(a, 0, vector, to);
}

/* An instruction on real numbers, from its two encodings for f32. */
static uint32_t typed(const ag_assembler *a, uint32_t scalar, uint32_t vector) {
    return (a->scalar ? scalar : vector) | field(is_double(a), 1, 22);
}

/* A scalar multiply-add has a fourth register. A vector one adds to its result, and has no form
 * that subtracts z. */
static void multiply_add(ag_assembler *a, ag_machine_op op, int d, int x, int y, int z) {
    uint32_t bits = op == AG_MACHINE_FMADD   ? typed(a, 0x1F000000, 0x4E20CC00)  /* fmadd, fmla */
                    : op == AG_MACHINE_FMSUB ? typed(a, 0x1F208000, 0x4E20CC00)  /* fnmsub, fmla */
                                             : typed(a, 0x1F008000, 0x4EA0CC00); /* fmsub, fmls */
    if (!a->scalar && op == AG_MACHINE_FMSUB) put(a, typed(a, 0, 0x6EA0F800), d, z, 0); /* fneg */
    put(a, bits | (a->scalar ? field(z, 5, 10) : 0), d, x, y);
}

static void blend(ag_assembler *a, int d, int mask, int yes, int no) {
    if (d == mask)
        put(a, BSL, d, yes, no);
    else
        put(a, d == no ? BIT : BIF, d, d == no ? yes : no, mask);
}

static void compute(ag_assembler *a, ag_machine_op op, int result, const ag_machine_operand *x) {
    int d = vector_register(result), n = vector_register(x[0].vector);
    int m = vector_register(x[1].vector), third = vector_register(x[2].vector);
    switch (op) {
    case AG_MACHINE_ADD: put(a, typed(a, 0x1E202800, 0x4E20D400), d, n, m); break;
    case AG_MACHINE_SUB: put(a, typed(a, 0x1E203800, 0x4EA0D400), d, n, m); break;
    case AG_MACHINE_MUL: put(a, typed(a, 0x1E200800, 0x6E20DC00), d, n, m); break;
    case AG_MACHINE_DIV: put(a, typed(a, 0x1E201800, 0x6E20FC00), d, n, m); break;
    case AG_MACHINE_AND: put(a, AND, d, n, m); break;
    case AG_MACHINE_OR: put(a, ORR, d, n, m); break;
    case AG_MACHINE_XOR: put(a, EOR, d, n, m); break;
    case AG_MACHINE_AT_MOST: put(a, typed(a, 0x1E205800, 0x4EA0F400), d, n, m); break;
    case AG_MACHINE_AT_LEAST: put(a, typed(a, 0x1E204800, 0x4E20F400), d, n, m); break;
    case AG_MACHINE_ADD_BITS: put(a, typed(a, 0x4EA08400, 0x4EA08400), d, n, m); break;
    case AG_MACHINE_SUB_BITS: put(a, typed(a, 0x6EA08400, 0x6EA08400), d, n, m); break;
    /* One field tells both the size of a lane and the count. */
    case AG_MACHINE_SHIFT_LEFT: put(a, 0x4F005400, d, n, 8 * element_bytes(a) + x[1].offset); break;
    case AG_MACHINE_SHIFT_RIGHT:
        put(a, 0x6F000400, d, n, 16 * element_bytes(a) - x[1].offset);
        break;
    case AG_MACHINE_EQ:
    case AG_MACHINE_NE:
        put(a, typed(a, 0x5E20E400, 0x4E20E400), d, n, m);
        if (op == AG_MACHINE_NE) put(a, NOT, d, d, 0);
        break;
    /* There are only "greater" and "greater or equal", so the operands change places. */
    case AG_MACHINE_LT: put(a, typed(a, 0x7EA0E400, 0x6EA0E400), d, m, n); break;
    case AG_MACHINE_LE: put(a, typed(a, 0x7E20E400, 0x6E20E400), d, m, n); break;
    case AG_MACHINE_SQRT: put(a, typed(a, 0x1E21C000, 0x6EA1F800), d, n, 0); break;
    case AG_MACHINE_FLOOR: put(a, typed(a, 0x1E254000, 0x4E219800), d, n, 0); break;
    case AG_MACHINE_CEIL: put(a, typed(a, 0x1E24C000, 0x4EA18800), d, n, 0); break;
    case AG_MACHINE_ROUND: put(a, typed(a, 0x1E27C000, 0x6EA19800), d, n, 0); break;
    case AG_MACHINE_SELECT: blend(a, d, n, m, third); break;
    case AG_MACHINE_FMADD:
    case AG_MACHINE_FMSUB:
    case AG_MACHINE_FNMADD: multiply_add(a, op, d, n, m, third); break;
    }
}

static bool takes_memory(const ag_assembler *a, ag_machine_op op, ag_machine_operand memory) {
    (void)a, (void)op, (void)memory;
    return false;
}

static ag_overwritten overwrites(const ag_assembler *a, ag_machine_op op) {
    if (op == AG_MACHINE_SELECT) return AG_OVERWRITES_ANY;
    return a->scalar ? AG_OVERWRITES_NONE : AG_OVERWRITES_LAST;
}

/* Each moves a pair of registers, which keeps the stack aligned to 16. */
#define PUSH_POINTERS 0xA9BF0000
#define POP_POINTERS 0xA8C10000
#define PUSH_HALVES 0x6DBF0000
#define POP_HALVES 0x6CC10000

static void put_pair(ag_assembler *a, uint32_t bits, int first) {
    put(a, bits | field(first + 1, 5, 10), first, STACK, 0);
}

static void enter(ag_assembler *a, ag_registers_used used) {
    put(a, 0xD503245F, 0, 0, 0); /* bti c, since the function is called through a pointer */
    for (int k = UNSAVED_POINTERS; k < used.pointers; k += 2)
        put_pair(a, PUSH_POINTERS, pointer_register(k));
    for (int k = UNSAVED_VECTORS; k < used.vectors; k += 2)
        put_pair(a, PUSH_HALVES, vector_register(k));
    put(a, 0xD2800000, INDEX, 0, 0); /* movz */
    forget_anchors(a);
}

static void leave(ag_assembler *a, ag_registers_used used, int result) {
    for (int k = UNSAVED_VECTORS + SAVED_VECTORS - 2; k >= UNSAVED_VECTORS; k -= 2)
        if (k < used.vectors) put_pair(a, POP_HALVES, vector_register(k));
    for (int k = UNSAVED_POINTERS + SAVED_POINTERS - 2; k >= UNSAVED_POINTERS; k -= 2)
        if (k < used.pointers) put_pair(a, POP_POINTERS, pointer_register(k));
    put(a, 0x52800000 | field(result, 16, 5), 0, 0, 0); /* movz w0 */
    put(a, 0xD65F03C0, 0, 0, 0);                        /* ret */
}

static void advance(ag_assembler *a, int pointer, int32_t bytes) {
    add_constant(a, pointer_register(pointer), pointer_register(pointer), bytes);
    forget_anchors(a);
}

static void bind_base(ag_assembler *a, int pointer, int32_t base, int32_t displacement) {
    load_base(a, pointer_register(pointer), base);
    advance(a, pointer, displacement);
}

static void bind_code(ag_assembler *a, int pointer, int32_t position) {
    int reg = pointer_register(pointer);
    int32_t distance = position - a->code.count, near = fits(distance, 21) ? distance : 0;
    put(a, 0x10000000 | field(near, 2, 29) | field(near >> 2, 19, 5), reg, 0, 0); /* adr */
    add_constant(a, reg, reg, distance - near);
    forget_anchors(a);
}

/* Flipping the lowest bit of a condition gives its opposite. */
enum { IF_UNORDERED = 6, IF_NOT_LESS = 10, IF_LESS = 11 };
#define BRANCH 0x14000000
#define BRANCH_IF 0x54000000
#define NOP 0xD503201F

static bool is_near(int32_t distance) { return fits(distance / WORD, 19); }

static uint32_t near_branch(int condition, int32_t distance) {
    return BRANCH_IF | field(distance / WORD, 19, 5) | (uint32_t)condition;
}

/* It reaches 128 MiB, and a longer function is refused as if memory had run out. */
static uint32_t branch(ag_assembler *a, int32_t distance) {
    a->failed = a->failed || !fits(distance / WORD, 26);
    return BRANCH | field(distance / WORD, 26, 0);
}

/* A conditional branch reaches only 1 MiB. To go further, its opposite skips a plain branch. */
static void write_branch_if(ag_assembler *a, int32_t at, int condition, int32_t position) {
    int32_t distance = position - at;
    bool near = is_near(distance);
    uint32_t first = near ? near_branch(condition, distance) : near_branch(condition ^ 1, 2 * WORD);
    uint32_t second = near ? NOP : branch(a, distance - WORD);
    if (a->failed) return;
    write_word(a->code.at + at, first);
    write_word(a->code.at + at + WORD, second);
}

/* Leaves two words for write_branch_if, and returns their place. */
static int32_t jump_if(ag_assembler *a, int condition) {
    put(a, near_branch(condition, 0), 0, 0, 0);
    put(a, NOP, 0, 0, 0);
    return a->code.count - 2 * WORD;
}

static int32_t jump(ag_assembler *a) {
    put(a, BRANCH, 0, 0, 0);
    return a->code.count - WORD;
}

static void land(ag_assembler *a, int32_t at) {
    forget_anchors(a);
    if (a->failed) return;
    uint8_t *word = a->code.at + at;
    if (word[WORD - 1] == BRANCH >> 24)
        write_word(word, branch(a, a->code.count - at));
    else
        write_branch_if(a, at, word[0], a->code.count);
}

/* The largest of the lanes is NaN if any is. */
static int32_t jump_if_nan(ag_assembler *a, int vector, int scratch) {
    int n = vector_register(vector), tested = a->scalar ? n : vector_register(scratch);
    if (!a->scalar) put(a, is_double(a) ? 0x7E70F800 : 0x6E30F800, tested, n, 0); /* fmaxp, fmaxv */
    put(a, 0x1E202000 | field(is_double(a), 1, 22), 0, tested, tested);           /* fcmp */
    return jump_if(a, IF_UNORDERED);
}

static void count_down(ag_assembler *a, int lanes) {
    put(a, ADD_IMMEDIATE | SUBTRACTS | SETS_FLAGS | field(lanes, 12, 10), COUNT, COUNT, 0);
}

static int32_t begin_loop(ag_assembler *a, int lanes) {
    count_down(a, lanes);
    forget_anchors(a);
    return jump_if(a, IF_LESS);
}

static void skip(ag_assembler *a, int passed, int returned) {
    add_constant(a, INDEX, INDEX, (int64_t)passed * element_bytes(a));
    add_constant(a, COUNT, COUNT, returned);
    forget_anchors(a);
}

static void end_loop(ag_assembler *a, int lanes, int32_t begun) {
    skip(a, lanes, 0);
    count_down(a, lanes);
    write_branch_if(a, jump_if(a, IF_NOT_LESS), IF_NOT_LESS, begun + 2 * WORD);
    land(a, begun);
    skip(a, 0, lanes);
}

const ag_target ag_neon_target = {
    .vector_bytes = 16,
    .vectors = UNSAVED_VECTORS + SAVED_VECTORS,
    .pointers = UNSAVED_POINTERS + SAVED_POINTERS,
    .enter = enter,
    .leave = leave,
    .bind_base = bind_base,
    .bind_code = bind_code,
    .begin_loop = begin_loop,
    .end_loop = end_loop,
    .skip = skip,
    .advance = advance,
    .jump = jump,
    .jump_if_nan = jump_if_nan,
    .land = land,
    .move = move,
    .store = store,
    .takes_memory = takes_memory,
    .overwrites = overwrites,
    .compute = compute,
};
