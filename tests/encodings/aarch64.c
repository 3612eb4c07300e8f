/* The encodings of AArch64. */
#include "listing.h"

/* What a function must save comes last, and x18 is left alone. */
static const int pointer_names[] = {3,  4,  5,  6,  7,  8,  9,  10, 11, 19,
                                    20, 21, 22, 23, 24, 25, 26, 27, 28};
static const int vector_names[] = {0,  1,  2,  3,  4,  5,  6,  7,  16, 17, 18, 19, 20, 21, 22, 23,
                                   24, 25, 26, 27, 28, 29, 30, 31, 8,  9,  10, 11, 12, 13, 14, 15};

static bool is_double(const ag_assembler *a) { return a->dtype == AG_F64; }
static int lanes(const ag_assembler *a) { return a->scalar ? 1 : is_double(a) ? 2 : 4; }
static int operand_bytes(const ag_assembler *a) { return lanes(a) * (is_double(a) ? 8 : 4); }

/* A register as one number, as numbers of the present kind, as bytes, and as what is loaded. */
static phrase element(const ag_assembler *a, int x) {
    return say("%c%d", is_double(a) ? 'd' : 's', vector_names[x]);
}
static phrase reals(const ag_assembler *a, int x) {
    return a->scalar ? element(a, x) : say("v%d.%s", vector_names[x], is_double(a) ? "2d" : "4s");
}
static phrase bytes(int x) { return say("v%d.16b", vector_names[x]); }
static phrase loaded(const ag_assembler *a, int x) {
    return a->scalar ? element(a, x) : say("q%d", vector_names[x]);
}

static void expect_on_reals(const ag_assembler *a, const char *name, int d, int n, int m) {
    expect("%s %s, %s, %s", name, reals(a, d).text, reals(a, n).text, reals(a, m).text);
}

static void expect_on_bytes(const char *name, int d, int n, int m) {
    expect("%s %s, %s, %s", name, bytes(d).text, bytes(n).text, bytes(m).text);
}

static void unary_and_binary(ag_assembler *a, int d, int x, int y) {
    static const struct {
        const char *name;
        ag_machine_op op;
        enum { UNARY, BINARY, SWAPPED, LOGIC } kind;
    } ops[] = {
        {"fadd", AG_MACHINE_ADD, BINARY},      {"fsub", AG_MACHINE_SUB, BINARY},
        {"fmul", AG_MACHINE_MUL, BINARY},      {"fdiv", AG_MACHINE_DIV, BINARY},
        {"and", AG_MACHINE_AND, LOGIC},        {"orr", AG_MACHINE_OR, LOGIC},
        {"eor", AG_MACHINE_XOR, LOGIC},        {"fcmeq", AG_MACHINE_EQ, BINARY},
        {"fcmeq", AG_MACHINE_NE, BINARY},      {"fcmgt", AG_MACHINE_LT, SWAPPED},
        {"fcmge", AG_MACHINE_LE, SWAPPED},     {"fsqrt", AG_MACHINE_SQRT, UNARY},
        {"frintm", AG_MACHINE_FLOOR, UNARY},   {"frintp", AG_MACHINE_CEIL, UNARY},
        {"frinti", AG_MACHINE_ROUND, UNARY},   {"fmin", AG_MACHINE_AT_MOST, BINARY},
        {"fmax", AG_MACHINE_AT_LEAST, BINARY},
    };
    for (int k = 0; k < LENGTH(ops); k++) {
        cr_expect(!a->target->takes_memory(a, ops[k].op, at(0, false, 0)));
        compute_in_registers(a, ops[k].op, d, x, y, 0);
        switch (ops[k].kind) {
        case UNARY: expect("%s %s, %s", ops[k].name, reals(a, d).text, reals(a, x).text); break;
        case BINARY: expect_on_reals(a, ops[k].name, d, x, y); break;
        case SWAPPED: expect_on_reals(a, ops[k].name, d, y, x); break;
        case LOGIC: expect_on_bytes(ops[k].name, d, x, y); break;
        }
        if (ops[k].op == AG_MACHINE_NE) expect("mvn %s, %s", bytes(d).text, bytes(d).text);
    }
}

/* These take whole vectors in scalar code too. */
static void integers(ag_assembler *a, int d, int x, int y) {
    const char *size = is_double(a) ? "2d" : "4s";
    phrase first_two = say("v%d.%s, v%d.%s", vector_names[d], size, vector_names[x], size);
    ag_machine_operand shifted[3] = {
        ag_in_register(x), {.offset = 1 + (is_double(a) ? 2 * x : x) % (is_double(a) ? 63 : 31)}};
    for (int k = 0; k < 2; k++) {
        compute_in_registers(a, k ? AG_MACHINE_SUB_BITS : AG_MACHINE_ADD_BITS, d, x, y, 0);
        expect("%s %s, v%d.%s", k ? "sub" : "add", first_two.text, vector_names[y], size);
        a->target->compute(a, k ? AG_MACHINE_SHIFT_RIGHT : AG_MACHINE_SHIFT_LEFT, d, shifted);
        expect("%s %s, #%d", k ? "ushr" : "shl", first_two.text, shifted[1].offset);
    }
}

static void multiply_adds(ag_assembler *a, int spare, int x, int y, int z) {
    static const ag_machine_op ops[] = {AG_MACHINE_FMADD, AG_MACHINE_FMSUB, AG_MACHINE_FNMADD};
    static const char *const scalar_names[] = {"fmadd", "fnmsub", "fmsub"};
    for (int k = 0; k < LENGTH(ops); k++) {
        cr_expect_eq(a->target->overwrites(a, ops[k]),
                     a->scalar ? AG_OVERWRITES_NONE : AG_OVERWRITES_LAST);
        compute_in_registers(a, ops[k], a->scalar ? spare : z, x, y, z);
        if (a->scalar) {
            expect("%s %s, %s, %s, %s", scalar_names[k], reals(a, spare).text, reals(a, x).text,
                   reals(a, y).text, reals(a, z).text);
            continue;
        }
        if (ops[k] == AG_MACHINE_FMSUB) expect("fneg %s, %s", reals(a, z).text, reals(a, z).text);
        expect_on_reals(a, ops[k] == AG_MACHINE_FNMADD ? "fmls" : "fmla", z, x, y);
    }
}

static void ops_on_registers(ag_assembler *a) {
    cr_expect_eq(a->target->vectors, LENGTH(vector_names));
    for (int x = 0; x < 32; x++) {
        int y = (x + 9) % 32, z = (x + 19) % 32, spare = (x + 30) % 32;
        unary_and_binary(a, x, y, z);
        integers(a, x, y, z);
        multiply_adds(a, spare, x, y, z);
        compute_in_registers(a, AG_MACHINE_SELECT, x, x, y, z);
        expect_on_bytes("bsl", x, y, z);
        compute_in_registers(a, AG_MACHINE_SELECT, y, x, y, z);
        expect_on_bytes("bif", y, z, x);
        compute_in_registers(a, AG_MACHINE_SELECT, z, x, y, z);
        expect_on_bytes("bit", z, y, x);
        a->target->move(a, x, ag_in_register(y));
        expect("mov %s, %s", bytes(x).text, bytes(y).text);
    }
}

/* So that no anchor is left from before. */
static void start_afresh(ag_assembler *a) {
    a->target->bind_base(a, 0, 0, 0);
    expect("ldr x3, [x1]");
}

/* A load and then a store, which needs no second preparation. `form` is "r" or "ur". */
static void move_through(ag_assembler *a, ag_machine_operand memory, const char *preparation,
                         const char *form, const char *address) {
    static int turn;
    int x = turn++ % 32;
    a->target->move(a, x, memory);
    a->target->store(a, memory, x);
    if (preparation[0]) expect("%s", preparation);
    expect("ld%s %s, [%s]", form, loaded(a, x).text, address);
    expect("st%s %s, [%s]", form, loaded(a, x).text, address);
}

static void short_addresses(ag_assembler *a) {
    int size = operand_bytes(a);
    for (int k = 0; k < LENGTH(pointer_names); k++) {
        int name = pointer_names[k];
        move_through(a, at(k, false, 0), "", "r", say("x%d", name).text);
        move_through(a, at(k, true, 0), "", "r", say("x%d, x2", name).text);
        for (int offset = size; offset <= 4095 * size; offset = 2 * offset + size)
            move_through(a, at(k, false, offset), "", "r", say("x%d, #%d", name, offset).text);
        for (int offset = -256; offset < 256; offset += offset < 0 ? 85 : 127)
            if (offset < 0 || offset % size)
                move_through(a, at(k, false, offset), "", "ur", say("x%d, #%d", name, offset).text);
    }
}

static void anchored_addresses(ag_assembler *a) {
    const struct {
        ag_machine_operand memory;
        const char *preparation, *form, *address;
    } cases[] = {
        {at(1, true, 64), "add x12, x4, x2", "r", "x12, #64"},
        {at(18, true, -8), "add x12, x28, x2", "ur", "x12, #-8"},
        {at(1, false, 0x10000), "add x12, x4, #0x10, lsl #12", "r", "x12"},
        {at(1, false, 0x402), "add x12, x4, #0x2", "r", "x12, #1024"},
        {at(1, false, 0xFF0012), "add x12, x4, #0xff0, lsl #12; add x12, x12, #0x2", "r",
         "x12, #16"},
        {at(9, true, 0x20030), "add x12, x19, x2; add x12, x12, #0x20, lsl #12", "r", "x12, #48"},
        {at(1, false, -0xFFF0), "sub x12, x4, #0x10, lsl #12", "r", "x12, #16"},
        {at(1, false, 0x1000000), "mov x17, #0x0; movk x17, #0x100, lsl #16; add x12, x4, x17", "r",
         "x12"},
        {at(1, false, -0x3FFFFFEF),
         "mov x17, #0xffff; movk x17, #0x3fff, lsl #16; sub x12, x4, x17", "r", "x12, #16"},
        {unbound(0, false, 32), "ldr x12, [x1]", "r", "x12, #32"},
        {unbound(4095, true, 0), "ldr x12, [x1, #32760]", "r", "x12, x2"},
        {unbound(4097, false, -4), "add x12, x1, #0x8, lsl #12; ldr x12, [x12, #8]", "ur",
         "x12, #-4"},
        {unbound(2, true, 0x30020),
         "ldr x12, [x1, #16]; add x12, x12, x2; add x12, x12, #0x30, lsl #12", "r", "x12, #32"},
    };
    for (int k = 0; k < LENGTH(cases); k++) {
        start_afresh(a);
        move_through(a, cases[k].memory, cases[k].preparation, cases[k].form, cases[k].address);
    }
}

static void anchors_are_reused_until_a_label(ag_assembler *a) {
    for (int base = 1; base <= 5; base++)
        move_through(a, unbound(base, false, 0),
                     say("ldr x%d, [x1, #%d]", 11 + base, 8 * base).text, "r",
                     say("x%d", 11 + base).text);
    move_through(a, unbound(1, false, 4096), "", "r", "x12, #4096");
    move_through(a, unbound(6, false, 0), "ldr x12, [x1, #48]", "r", "x12");
    move_through(a, unbound(5, true, 0), "", "r", "x16, x2");
    move_through(a, unbound(1, false, 0), "ldr x13, [x1, #8]", "r", "x13");
    a->target->land(a, a->target->jump(a));
    expect("b 0x%x", a->code.count);
    move_through(a, unbound(1, false, 0), "ldr x12, [x1, #8]", "r", "x12");
    a->target->begin_loop(a, 1);
    expect("subs x0, x0, #0x1; b.lt 0x%x; nop", a->code.count - 8);
    move_through(a, unbound(1, false, 0), "ldr x12, [x1, #8]", "r", "x12");
}

static void splats(ag_assembler *a) {
    const struct {
        ag_machine_operand memory;
        const char *preparation, *address;
    } cases[] = {
        {at(2, false, 0), "", "x5"},
        {at(18, false, 8), "add x17, x28, #0x8", "x17"},
        {at(2, false, -0x1008), "sub x17, x5, #0x1, lsl #12; sub x17, x17, #0x8", "x17"},
        {at(2, false, 0x2000008), "mov x17, #0x8; movk x17, #0x200, lsl #16; add x17, x5, x17",
         "x17"},
        {unbound(3, false, 0), "ldr x12, [x1, #24]", "x12"},
        {unbound(3, false, 16), "add x17, x12, #0x10", "x17"},
    };
    if (a->scalar) move_through(a, splat(at(2, false, 8)), "", "r", "x5, #8");
    for (int k = 0; k < LENGTH(cases) && !a->scalar; k++) {
        a->target->move(a, 6 * k, splat(cases[k].memory));
        if (cases[k].preparation[0]) expect("%s", cases[k].preparation);
        expect("ld1r {%s}, [%s]", reals(a, 6 * k).text, cases[k].address);
    }
}

/* AAPCS64 has a function save x19 to x28 and d8 to d15, and keep the stack aligned to 16. */
static void frames(ag_assembler *a) {
    cr_expect_eq(a->target->pointers, LENGTH(pointer_names));
    for (int pointers = 8; pointers <= LENGTH(pointer_names); pointers++)
        for (int vectors = 23; vectors <= 32; vectors++) {
            int pointer_pairs = (pointers - 8) / 2, vector_pairs = (vectors - 23) / 2;
            a->target->enter(a, (ag_registers_used){pointers, vectors});
            a->target->leave(a, (ag_registers_used){pointers, vectors}, vectors % 2);
            expect("bti c");
            for (int k = 0; k < pointer_pairs; k++)
                expect("stp x%d, x%d, [sp, #-16]!", 19 + 2 * k, 20 + 2 * k);
            for (int k = 0; k < vector_pairs; k++)
                expect("stp d%d, d%d, [sp, #-16]!", 8 + 2 * k, 9 + 2 * k);
            expect("mov x2, #0x0");
            for (int k = vector_pairs; k--;)
                expect("ldp d%d, d%d, [sp], #16", 8 + 2 * k, 9 + 2 * k);
            for (int k = pointer_pairs; k--;)
                expect("ldp x%d, x%d, [sp], #16", 19 + 2 * k, 20 + 2 * k);
            expect("mov w0, #0x%d; ret", vectors % 2);
        }
}

static void pointers(ag_assembler *a) {
    for (int k = 0; k < LENGTH(pointer_names); k++) {
        int name = pointer_names[k];
        a->target->bind_base(a, k, k + 1, 0xFFF);
        expect("ldr x%d, [x1, #%d]; add x%d, x%d, #0xfff", name, 8 * k + 8, name, name);
        a->target->advance(a, k, -24);
        expect("sub x%d, x%d, #0x18", name, name);
        a->target->bind_code(a, k, k);
        expect("adr x%d, 0x%x", name, k);
    }
    a->target->bind_base(a, 1, 3 << 20, -0x5000);
    expect("mov x17, #0x0; movk x17, #0x180, lsl #16; add x4, x1, x17; ldr x4, [x4]");
    expect("sub x4, x4, #0x5, lsl #12");
    pad(a, (1 << 20) - a->code.count);
    a->target->bind_code(a, 0, 0);
    a->target->bind_code(a, 0, 0);
    expect("adr x3, 0x0; adr x3, 0x100004; sub x3, x3, #0x100, lsl #12; sub x3, x3, #0x4");
}

/* A conditional branch reaches from 1 MiB back to just short of 1 MiB ahead. */
static void expect_branch(const char *condition, const char *opposite, int32_t from, int32_t to) {
    if (to - from >= -(1 << 20) && to - from < 1 << 20)
        expect("b.%s 0x%x; nop", condition, to);
    else
        expect("b.%s 0x%x; b 0x%x", opposite, from + 8, to);
}

static void loop_around(ag_assembler *a, int x, int gap) {
    int scratch = 31 - x;
    int32_t begun = a->target->begin_loop(a, lanes(a)), top = a->code.count;
    int32_t failed = a->target->jump_if_nan(a, x, scratch), after_test = a->code.count;
    pad(a, gap);
    int32_t done = a->target->jump(a), bottom = a->code.count;
    a->target->land(a, failed);
    a->target->land(a, done);
    a->target->end_loop(a, lanes(a), begun);

    expect("subs x0, x0, #0x%x", lanes(a));
    expect_branch("lt", "ge", top - 8, a->code.count - 4);
    phrase tested = element(a, a->scalar ? x : scratch);
    if (!a->scalar)
        expect("fmax%c %s, %s", is_double(a) ? 'p' : 'v', tested.text, reals(a, x).text);
    expect("fcmp %s, %s", tested.text, tested.text);
    expect_branch("vs", "vc", after_test - 8, bottom);
    expect("b 0x%x; add x2, x2, #0x%x; subs x0, x0, #0x%x", bottom, operand_bytes(a), lanes(a));
    expect_branch("ge", "lt", bottom + 8, top);
    expect("add x0, x0, #0x%x", lanes(a));
}

static void loops_and_jumps(ag_assembler *a) {
    a->target->skip(a, 3 * lanes(a), 20);
    expect("add x2, x2, #0x%x; add x0, x0, #0x14", 3 * operand_bytes(a));
    for (int x = 0; x < 32; x++) loop_around(a, x, 64 * x + 16);
    for (int gap = (1 << 20) - 52; gap <= (1 << 20) - 8; gap += 4) loop_around(a, 0, gap);
}

#define ON_NEON(name)                                                                              \
    Test(neon, name) { check_listings(&ag_neon_target, name); }
ON_NEON(ops_on_registers)
ON_NEON(short_addresses)
ON_NEON(anchored_addresses)
ON_NEON(anchors_are_reused_until_a_label)
ON_NEON(splats)
ON_NEON(frames)
ON_NEON(pointers)
ON_NEON(loops_and_jumps)

/* A jump writes only its own word, so the code in between need not exist. */
Test(neon, a_jump_past_128_mib_fails) {
    for (int32_t distance = (128 << 20) - 4; distance <= 128 << 20; distance += 4) {
        ag_assembler a = module_for(&ag_neon_target).assembler;
        int32_t jump = a.target->jump(&a);
        a.code.count = distance;
        a.target->land(&a, jump);
        cr_expect_eq(a.failed, distance == 128 << 20);
    }
    drop_compiler_memory();
}
