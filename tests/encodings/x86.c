/* The encodings of AVX2 and AVX-512. The text is AT&T's, in which the result comes last. */
#include "listing.h"

static const char *const pointer_names[] = {"rdx", "r8",  "r9",  "r10", "r11", "rbx",
                                            "rbp", "r12", "r13", "r14", "r15"};

static bool is_avx512(const ag_assembler *a) { return a->target == &ag_avx512_target; }
static int element_bytes(const ag_assembler *a) { return a->dtype == AG_F64 ? 8 : 4; }
static int lanes(const ag_assembler *a) {
    return a->scalar ? 1 : (is_avx512(a) ? 64 : 32) / element_bytes(a);
}

/* The endings of mnemonics: for the type, and for the type as an integer. */
static char precision(const ag_assembler *a) { return a->dtype == AG_F64 ? 'd' : 's'; }
static char integer(const ag_assembler *a) { return a->dtype == AG_F64 ? 'q' : 'd'; }
static char packing(const ag_assembler *a) { return a->scalar ? 's' : 'p'; }

static phrase vector(const ag_assembler *a, int number) {
    return say("%%%cmm%d", a->scalar ? 'x' : is_avx512(a) ? 'z' : 'y', number);
}

static phrase displacement(int64_t offset) {
    return offset ? say("%s0x%llx", offset < 0 ? "-" : "", llabs(offset)) : (phrase){""};
}

/* An operand's text. For an unbound base, it first expects the load of that base. */
static phrase operand(const ag_assembler *a, ag_machine_operand x) {
    if (!ag_in_memory(x)) return vector(a, x.vector);
    if (x.pointer == AG_NO_REGISTER) expect("mov %s(%%rsi),%%rax", displacement(8L * x.base).text);
    return say("%s(%%%s%s)%s", displacement(x.offset).text,
               x.pointer == AG_NO_REGISTER ? "rax" : pointer_names[x.pointer],
               x.indexed ? ",%rcx,1" : "",
               x.splat && !a->scalar ? say("{1to%d}", lanes(a)).text : "");
}

/* A short displacement counts bytes for AVX2, and whole operands for AVX-512. */
static const int32_t offsets[] = {0,     4,    8,    -8,    64,   127,   128,     -128,
                                  -129,  508,  512,  -512,  -516, 1016,  1024,    -1024,
                                  -1032, 8128, 8192, -8192, 8132, -8256, 1 << 29, -(1 << 29)};

static void for_each_address(ag_assembler *a, void (*emit)(ag_assembler *, ag_machine_operand)) {
    static const int32_t bases[] = {0, 15, 16, 100000};
    for (int k = 0; k < LENGTH(offsets); k++)
        for (int indexed = 0; indexed < 2; indexed++) {
            for (int pointer = 0; pointer < LENGTH(pointer_names); pointer++)
                emit(a, at(pointer, indexed, offsets[k]));
            for (int j = 0; j < LENGTH(bases); j++) emit(a, unbound(bases[j], indexed, offsets[k]));
        }
}

/* Every register in turn. */
static int next_register(const ag_assembler *a) {
    static int turn;
    return turn++ % a->target->vectors;
}

static void move_through(ag_assembler *a, ag_machine_operand memory) {
    int number = next_register(a);
    phrase reg = vector(a, number);
    phrase move = say("vmov%s%c", a->scalar ? "s" : "up", precision(a));
    a->target->move(a, number, memory);
    expect("%s %s,%s", move.text, operand(a, memory).text, reg.text);
    a->target->store(a, memory, number);
    expect("%s %s,%s", move.text, reg.text, operand(a, memory).text);
    a->target->move(a, number, splat(memory));
    expect("%ss%c %s,%s", a->scalar ? "vmov" : "vbroadcast", precision(a), operand(a, memory).text,
           reg.text);
}

static void moves(ag_assembler *a) {
    for_each_address(a, move_through);
    for (int to = 0; to < a->target->vectors; to++)
        for (int from = 0; from < a->target->vectors; from++) {
            a->target->move(a, to, ag_in_register(from));
            expect("vmovap%c %s,%s", precision(a), vector(a, from).text, vector(a, to).text);
        }
}

static const struct {
    const char *name;
    ag_machine_op op;
    enum { ARITHMETIC, LOGIC, COMPARISON, INTEGER } kind;
} binary_ops[] = {
    {"add", AG_MACHINE_ADD, ARITHMETIC},      {"sub", AG_MACHINE_SUB, ARITHMETIC},
    {"mul", AG_MACHINE_MUL, ARITHMETIC},      {"div", AG_MACHINE_DIV, ARITHMETIC},
    {"and", AG_MACHINE_AND, LOGIC},           {"or", AG_MACHINE_OR, LOGIC},
    {"xor", AG_MACHINE_XOR, LOGIC},           {"cmpeq", AG_MACHINE_EQ, COMPARISON},
    {"cmpneq", AG_MACHINE_NE, COMPARISON},    {"cmplt_oq", AG_MACHINE_LT, COMPARISON},
    {"cmple_oq", AG_MACHINE_LE, COMPARISON},  {"min", AG_MACHINE_AT_MOST, ARITHMETIC},
    {"max", AG_MACHINE_AT_LEAST, ARITHMETIC}, {"padd", AG_MACHINE_ADD_BITS, INTEGER},
    {"psub", AG_MACHINE_SUB_BITS, INTEGER},
};

static void binary(ag_assembler *a, int result, int first, ag_machine_operand last) {
    for (int k = 0; k < LENGTH(binary_ops); k++) {
        ag_machine_op op = binary_ops[k].op;
        if (ag_in_memory(last) && !a->target->takes_memory(a, op, last)) continue;
        a->target->compute(a, op, result, (ag_machine_operand[3]){ag_in_register(first), last});
        bool through_mask = binary_ops[k].kind == COMPARISON && is_avx512(a);
        phrase ending =
            binary_ops[k].kind == INTEGER
                ? say("%c", integer(a))
                : say("%c%c", binary_ops[k].kind == LOGIC ? 'p' : packing(a), precision(a));
        expect("v%s%s %s,%s,%s", binary_ops[k].name, ending.text, operand(a, last).text,
               vector(a, first).text, through_mask ? "%k1" : vector(a, result).text);
        if (through_mask) expect("vpmovm2%c %%k1,%s", integer(a), vector(a, result).text);
    }
}

/* The forms compute 132: 1 * 3 + 2, 213: 2 * 1 + 3 and 231: 2 * 3 + 1, in Intel's order. Each row
 * says which of x, y and z those operands are. Only the third can be memory. */
static const struct {
    int form, operand[3];
    bool memory_only;
} forms[] = {{231, {2, 0, 1}, false}, {231, {2, 1, 0}, true}, {132, {0, 2, 1}, false},
             {132, {1, 2, 0}, false}, {213, {0, 1, 2}, true}, {213, {1, 0, 2}, true}};

static void multiply_adds(ag_assembler *a, int result, int second, ag_machine_operand third) {
    static const ag_machine_op ops[] = {AG_MACHINE_FMADD, AG_MACHINE_FMSUB, AG_MACHINE_FNMADD};
    static const char *const names[] = {"vfmadd", "vfmsub", "vfnmadd"};
    for (int k = 0; k < LENGTH(ops); k++)
        for (int f = 0; f < LENGTH(forms); f++) {
            if (ag_in_memory(third) ? !a->target->takes_memory(a, ops[k], third)
                                    : forms[f].memory_only)
                continue;
            ag_machine_operand x[3];
            x[forms[f].operand[0]] = ag_in_register(result);
            x[forms[f].operand[1]] = ag_in_register(second);
            x[forms[f].operand[2]] = third;
            a->target->compute(a, ops[k], result, x);
            expect("%s%d%c%c %s,%s,%s", names[k], forms[f].form, packing(a), precision(a),
                   operand(a, third).text, vector(a, second).text, vector(a, result).text);
        }
}

/* A rounding's immediate has 8 for "raise no exception", and 1: down, 2: up, or 4: as is set. */
static void unary(ag_assembler *a, int result, int x) {
    static const ag_machine_op ops[] = {AG_MACHINE_SQRT, AG_MACHINE_FLOOR, AG_MACHINE_CEIL,
                                        AG_MACHINE_ROUND};
    static const char *const immediates[] = {"", "$0x9,", "$0xa,", "$0xc,"};
    for (int k = 0; k < LENGTH(ops); k++) {
        compute_in_registers(a, ops[k], result, x, 0, 0);
        const char *rounding = is_avx512(a) ? "vrndscale" : "vround";
        expect("%s%c%c %s%s,%s%s", k ? rounding : "vsqrt", packing(a), precision(a), immediates[k],
               vector(a, x).text, a->scalar ? say("%s,", vector(a, x).text).text : "",
               vector(a, result).text);
    }
}

static void shifts(ag_assembler *a, int result, int x) {
    ag_machine_operand operands[3] = {ag_in_register(x), {.offset = 1 + x % 31}};
    for (int left = 0; left < 2; left++) {
        a->target->compute(a, left ? AG_MACHINE_SHIFT_LEFT : AG_MACHINE_SHIFT_RIGHT, result,
                           operands);
        expect("vps%cl%c $0x%x,%s,%s", left ? 'l' : 'r', integer(a), operands[1].offset,
               vector(a, x).text, vector(a, result).text);
    }
}

static void blend(ag_assembler *a, int result, int mask, int yes, int no) {
    compute_in_registers(a, AG_MACHINE_SELECT, result, mask, yes, no);
    if (!is_avx512(a)) {
        expect("vblendvp%c %s,%s,%s,%s", precision(a), vector(a, mask).text, vector(a, yes).text,
               vector(a, no).text, vector(a, result).text);
        return;
    }
    /* The immediate is the function of 0xF0, 0xCC and 0xAA, which stand for the three operands. */
    int second = result == mask ? yes : mask, third = result == no ? yes : no, column[32];
    column[result] = 0xF0, column[second] = 0xCC, column[third] = 0xAA;
    expect("vpternlog%c $0x%x,%s,%s,%s", integer(a),
           (column[mask] & column[yes]) | (~column[mask] & column[no]), vector(a, third).text,
           vector(a, second).text, vector(a, result).text);
}

/* Each register takes each place, beside others from each group of eight. */
static void ops_on_registers(ag_assembler *a) {
    int count = a->target->vectors;
    for (int x = 0; x < count; x++)
        for (int groups = 0; groups < count * count / 64; groups++) {
            int y = (x + 1 + 8 * groups) % count, z = (x + 3 + groups / (count / 8) * 8) % count;
            binary(a, x, y, ag_in_register(z));
            multiply_adds(a, x, y, ag_in_register(z));
            unary(a, x, y);
            shifts(a, x, y);
            blend(a, x, x, y, z);
            blend(a, y, x, y, z);
            blend(a, z, x, y, z);
            if (a->target->overwrites(a, AG_MACHINE_SELECT) == AG_OVERWRITES_NONE)
                blend(a, (x + 2) % count, x, y, z);
        }
}

static void compute_from(ag_assembler *a, ag_machine_operand memory) {
    int result = next_register(a), other = (result + 9) % a->target->vectors;
    for (int splats = 0; splats < 2; splats++) {
        memory.splat = splats;
        binary(a, result, other, memory);
        multiply_adds(a, result, other, memory);
    }
}

static void ops_on_memory(ag_assembler *a) {
    cr_expect(a->target->takes_memory(a, AG_MACHINE_ADD, at(0, true, 0)));
    cr_expect_eq(a->target->takes_memory(a, AG_MACHINE_FMADD, splat(at(0, false, 0))),
                 a->scalar || is_avx512(a));
    /* Logic would read a whole register's worth, past the one element. */
    cr_expect_eq(a->target->takes_memory(a, AG_MACHINE_XOR, at(0, true, 0)), !a->scalar);
    for_each_address(a, compute_from);
}

/* System V has a function save rbx, rbp and r12 to r15. */
static void frames(ag_assembler *a) {
    cr_expect_eq(a->target->pointers, LENGTH(pointer_names));
    for (int pointers = 0; pointers <= LENGTH(pointer_names); pointers++) {
        ag_registers_used used = {pointers, a->target->vectors};
        a->target->enter(a, used);
        expect("endbr64");
        for (int k = 5; k < pointers; k++) expect("push %%%s", pointer_names[k]);
        expect("xor %%ecx,%%ecx");
        a->target->leave(a, used, pointers % 2);
        for (int k = pointers - 1; k >= 5; k--) expect("pop %%%s", pointer_names[k]);
        expect("mov $0x%d,%%eax; vzeroupper; ret", pointers % 2);
    }
}

static void pointers(ag_assembler *a) {
    for (int pointer = 0; pointer < LENGTH(pointer_names); pointer++) {
        const char *name = pointer_names[pointer];
        for (int k = 0; k < LENGTH(offsets); k++) {
            a->target->bind_base(a, pointer, k * k * k, offsets[k]);
            expect("mov %s(%%rsi),%%%s", displacement(8L * k * k * k).text, name);
            if (offsets[k]) expect("lea %s(%%%s),%%%s", displacement(offsets[k]).text, name, name);
        }
        a->target->advance(a, pointer, -24);
        expect("lea -0x18(%%%s),%%%s", name, name);
        a->target->bind_code(a, pointer, 64);
        expect("lea %s(%%rip),%%%s # 0x40", displacement(64 - a->code.count).text, name);
    }
}

static void expect_test_for_nan(const ag_assembler *a, int x, int scratch, int32_t label) {
    phrase tested = vector(a, x), mask = is_avx512(a) ? say("%%k1") : vector(a, scratch);
    if (a->scalar) {
        expect("vucomis%c %s,%s; jp 0x%x", precision(a), tested.text, tested.text, label);
        return;
    }
    expect("vcmpunordp%c %s,%s,%s", precision(a), tested.text, tested.text, mask.text);
    expect("%s %s,%s; jne 0x%x", is_avx512(a) ? "kortestw" : "vtestps", mask.text, mask.text,
           label);
}

static void loops_and_jumps(ag_assembler *a) {
    for (int x = 0; x < a->target->vectors; x++) {
        int scratch = a->target->vectors - 1 - x, gap = x == 1 ? 3 << 20 : 64 * x + 16;
        int32_t begun = a->target->begin_loop(a, lanes(a)), top = a->code.count;
        int32_t failed = a->target->jump_if_nan(a, x, scratch);
        pad(a, gap);
        int32_t done = a->target->jump(a), careful = a->code.count;
        a->target->land(a, failed);
        pad(a, gap);
        int32_t bottom = a->code.count;
        a->target->land(a, done);
        a->target->end_loop(a, lanes(a), begun);
        expect("sub $0x%x,%%rdi; jl 0x%x", lanes(a), a->code.count - 4);
        expect_test_for_nan(a, x, scratch, careful);
        expect("jmp 0x%x; add $0x%x,%%rcx", bottom, lanes(a) * element_bytes(a));
        expect("sub $0x%x,%%rdi; jge 0x%x; add $0x%x,%%rdi", lanes(a), top, lanes(a));
    }
}

static void skips(ag_assembler *a) {
    for (int count = 15; count <= 128; count += 113) {
        a->target->skip(a, count, count);
        expect("add $0x%x,%%rcx; add $0x%x,%%rdi", count * element_bytes(a), count);
    }
}

static void parts(ag_assembler *a) {
    a->scalar = false; /* only vectors have parts */
    char type = precision(a);
    a->target->land(a, a->target->begin_part(a));
    expect("or $0xffffffff,%%eax; bzhi %%edi,%%eax,%%eax; kmovw %%eax,%%k2; je 0x%x",
           a->code.count);
    a->partial = true;
    for (int indexed = 0; indexed < 2; indexed++) {
        ag_machine_operand memory = at(0, indexed, 64);
        phrase text = operand(a, memory);
        a->target->move(a, 17, memory);
        expect("vmovup%c %s,%%zmm17%s", type, text.text, indexed ? "{%k2}{z}" : "");
        a->target->store(a, memory, 17);
        expect("vmovup%c %%zmm17,%s%s", type, text.text, indexed ? "{%k2}" : "");
        a->target->compute(a, AG_MACHINE_ADD, 1,
                           (ag_machine_operand[3]){ag_in_register(2), memory});
        expect("vaddp%c %s,%%zmm2,%%zmm1%s", type, text.text, indexed ? "{%k2}{z}" : "");
    }
    compute_in_registers(a, AG_MACHINE_ADD, 3, 4, 3, 0);
    expect("vaddp%c %%zmm3,%%zmm4,%%zmm3{%%k2}", type);
    a->target->land(a, a->target->jump_if_nan(a, 5, 6));
    expect("vcmpunordp%c %%zmm5,%%zmm5,%%k1{%%k2}; kortestw %%k1,%%k1; jne 0x%x", type,
           a->code.count);
    a->partial = false;
}
Test(avx512, parts) { check_listings(&ag_avx512_target, parts); }

#define ON_BOTH(name)                                                                              \
    Test(avx2, name) { check_listings(&ag_avx2_target, name); }                                    \
    Test(avx512, name) { check_listings(&ag_avx512_target, name); }
ON_BOTH(moves)
ON_BOTH(ops_on_registers)
ON_BOTH(ops_on_memory)
ON_BOTH(frames)
ON_BOTH(pointers)
ON_BOTH(loops_and_jumps)
ON_BOTH(skips)
