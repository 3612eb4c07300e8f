/* The verifier refuses each kind of broken program, and says where. */
#include "support/compare.h"
#include "support/compiler.h"

#include <criterion/criterion.h>

TestSuite(verifier, .fini = drop_compiler_memory);

/* The values of a well formed program. Each case adds one instruction, which gets the number NEW.
 */
enum { ZERO, REAL, SINGLE, MASK, INTEGER, COMPLEX, STORED, NEW };
enum { CONSTANTS = 6, NO_ARRAY, NO_BASE, LOST_POSITIONS, LOST_VECTOR, ACCESSES };

static ag_builder well_formed(void) {
    ag_builder b = builder_over(2);
    static const ag_dtype dtypes[] = {AG_F64, AG_F32, AG_BOOL, AG_I64, AG_C128};
    for (int k = 0; k < LENGTH(dtypes); k++) emit_load(&b, dtypes[k], AG_BASE_INPUTS + k);
    emit_store(&b, REAL, AG_BASE_WORKSPACE);
    ag_walk constants = {.array = ag_pool_array(&b, "")}, lost = {.array = 1};
    ag_walk any = ag_run_at(AG_BASE_WORKSPACE, 0, true);
    const ag_access accesses[] = {{.memory = constants},
                                  {.memory = lost},
                                  {.memory = ag_run_at(AG_BASE_SLAB - 1, 0, true)},
                                  {any, .lookup.positions = lost},
                                  {any, .matrix.vector = lost}};
    for (int k = 0; k < LENGTH(accesses); k++)
        cr_assert(AG_APPEND(b.memory, b.program.access, accesses[k]));
    static const ag_value lists[] = {ZERO, ZERO, REAL};
    for (int k = 0; k < LENGTH(lists); k++)
        cr_assert(AG_APPEND(b.memory, b.program.list, lists[k]));
    return b;
}

#define EACH(opcode, dtype, ...)                                                                   \
    { AG_OP_##opcode, AG_##dtype, AG_PER_ELEMENT, __VA_ARGS__ }
#define ON(...) .operand = {__VA_ARGS__}

static const struct {
    ag_instruction in;
    const char *broken; /* NULL for the well formed neighbours of the broken ones */
} cases[] = {
    {{AG_NO_OPCODE, .dtype = AG_F64}, "an instruction has no opcode"},
    {EACH(CONSTANT, F64, .number = 1), "a number is not in the pool"},
    {EACH(CONSTANT, F64, .number = -1), "a number is not in the pool"},
    {EACH(CALLBACK1, F64, ON(REAL)), "no such callback"},
    {{AG_OP_LANE, AG_F64, ON(REAL), .lane = 1}, NULL},
    {{AG_OP_LANE, AG_F64, ON(REAL), .lane = 2}, "no such lane"},
    {EACH(PACK, F64, .list = 0), NULL},
    {EACH(PACK, F64, .list = 1), "a lane is not uniform"},
    {EACH(PACK, F64, .list = 2), "no such list"},
    {EACH(PACK, F32, .list = 0), "an operand has the wrong type"},

    {EACH(LOAD, F64, .access = CONSTANTS), NULL},
    {EACH(LOAD, F64, .access = ACCESSES), "no such access"},
    {EACH(LOAD, F64, .access = NO_ARRAY), "no such memory"},
    {EACH(LOAD, F64, .access = NO_BASE), "no such memory"},
    {EACH(LOAD_ROWS, F64, .access = LOST_POSITIONS), "no such memory"},
    {EACH(MATVEC, F64, .access = LOST_VECTOR), "no such memory"},
    {EACH(STORE, F64, ON(REAL), .access = CONSTANTS), "a constant is written"},
    {EACH(CLEAR, F64, .access = CONSTANTS), "a constant is written"},

    {EACH(ADD, F64, ON(ZERO, REAL)), NULL},
    {EACH(ADD, F64, ON(REAL, NEW)), "an operand does not come before its use"},
    {EACH(ADD, F64, ON(AG_NO_VALUE, REAL)), "an operand does not come before its use"},
    {EACH(NEG, F64, ON(STORED)), "an operand has no value"},
    {{AG_OP_NEG, AG_F64, AG_UNIFORM, ON(REAL)}, "an operand changes at another rate"},
    {{AG_OP_NEG, AG_F64, AG_PER_ROW, ON(REAL)}, "an operand changes at another rate"},
    {{AG_OP_REDUCE_ROWS, AG_F64, AG_PER_ROW, ON(REAL)}, NULL},

    {EACH(ADD, F64, ON(REAL, SINGLE)), "an operand has the wrong type"},
    {EACH(STORE, F32, ON(REAL)), "an operand has the wrong type"},
    {EACH(LT, BOOL, ON(REAL, ZERO)), NULL},
    {EACH(LT, BOOL, ON(REAL, SINGLE)), "an operand has the wrong type"},
    {EACH(LT, F64, ON(REAL, REAL)), "an operand has the wrong type"},
    {EACH(AND, BOOL, ON(MASK, INTEGER)), "an operand has the wrong type"},
    {EACH(OR, I64, ON(MASK, MASK)), "an operand has the wrong type"},
    {EACH(SELECT, F64, ON(MASK, REAL, ZERO)), NULL},
    {EACH(SELECT, F64, ON(REAL, REAL, ZERO)), "an operand has the wrong type"},
    {EACH(SELECT, F64, ON(MASK, REAL, SINGLE)), "an operand has the wrong type"},
    {EACH(CAST, F32, ON(INTEGER)), NULL},
    {EACH(IMAG, F64, ON(COMPLEX)), NULL},
    {EACH(IMAG, F32, ON(COMPLEX)), "an operand has the wrong type"},
    {EACH(IMAG, F64, ON(REAL)), "an operand has the wrong type"},
    {EACH(COMPLEX, C64, ON(SINGLE, SINGLE)), NULL},
    {EACH(COMPLEX, C128, ON(SINGLE, SINGLE)), "an operand has the wrong type"},
    {EACH(SQRT, I64, ON(INTEGER)), "the opcode does not take this type"},
    {EACH(LT, BOOL, ON(COMPLEX, COMPLEX)), "the opcode does not take this type"},
    {EACH(CONJ, F64, ON(REAL)), "the opcode does not take this type"},

    {EACH(UNARY, F64, .rule = AG_RULE_exp, .order = AG_COMPILED_ORDER, ON(REAL)), NULL},
    {EACH(UNARY, F64, .rule = AG_RULE_exp, .order = AG_COMPILED_ORDER + 1, ON(REAL)),
     "no such order"},
    {EACH(NEG, F64, .order = 1, ON(REAL)), "no such order"},
    {EACH(UNARY, F64, .rule = AG_UNARY_RULE_COUNT, ON(REAL)), "no such rule"},
    {EACH(BINARY, F64, .rule = AG_BINARY_RULE_COUNT, ON(REAL, REAL)), "no such rule"},
    {EACH(PARTIAL, F64, .rule = AG_BINARY_RULE_COUNT, ON(REAL, REAL, REAL)), "no such rule"},
    {EACH(FOLD, F64, .rule = AG_ARGMAX, ON(REAL)), "no such rule"},
    {EACH(NEG, F64, .guarded = true, ON(REAL)), NULL},
    {EACH(NEG, I64, .guarded = true, ON(INTEGER)), "only a real number has a guard"},
};

Test(verifier, each_rule_and_its_neighbour) {
    for (int k = 0; k < LENGTH(cases); k++) {
        ag_builder b = well_formed();
        cr_assert(AG_APPEND(b.memory, b.program.code, cases[k].in));
        ag_value at;
        const char *got = ag_verify_program(&b.program, &at), *expected = cases[k].broken;
        cr_expect(got && expected ? strcmp(got, expected) == 0 && at == NEW : got == expected,
                  "case %d, v%d: %s", k, at, got ? got : "well formed");
    }
}
