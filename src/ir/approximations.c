/* The words of kernels/simd/approximations.inc, on a scalar that emits. */
#include "ir/approximations.h"

#include "kernels/simd/approximations.h"

/* A constant knows no builder, and is emitted when an instruction takes it. */
typedef struct {
    ag_builder *b;
    ag_value v;
    union {
        float f32;
        double f64;
        uint32_t bits_f32;
        uint64_t bits_f64;
    } constant;
} emitted;

static emitted emit(ag_instruction in, emitted x, emitted y, emitted z) {
    emitted operand[] = {x, y, z};
    ag_builder *b = x.b ? x.b : y.b ? y.b : z.b;
    for (int k = 0; k < ag_info_of(&in)->operands; k++)
        in.operand[k] =
            operand[k].b ? operand[k].v : ag_emit_element(b, in.dtype, &operand[k].constant);
    if (in.opcode == AG_OP_LT || in.opcode == AG_OP_EQ) in.dtype = AG_BOOL;
    return (emitted){b, .v = ag_emit_elementwise(b, in)};
}

#define INSTRUCTION(opcode, count)                                                                 \
    (ag_instruction) { AG_OP_##opcode, BY_TYPE(AG_F32, AG_F64), .rule = (count) }
#define NONE ((emitted){.b = NULL})
#define UNARY(opcode, x) emit(INSTRUCTION(opcode, 0), x, NONE, NONE)
#define BINARY(opcode, x, y) emit(INSTRUCTION(opcode, 0), x, y, NONE)

typedef float real_f32;
typedef double real_f64;
typedef emitted vec_f32, vec_f64;
static emitted number_f32(double x) { return (emitted){.constant.f32 = (float)x}; }
static emitted number_f64(double x) { return (emitted){.constant.f64 = x}; }

#define AG_FLAT static
#define MASK emitted
#define NUMBER(x) AG_V(number)(x)
#define PATTERN(pattern) ((emitted){.constant.AG_V(bits) = (pattern)})
#define ADD(x, y) BINARY(ADD, x, y)
#define SUB(x, y) BINARY(SUB, x, y)
#define MUL(x, y) BINARY(MUL, x, y)
#define DIV(x, y) BINARY(DIV, x, y)
#define NEG(x) UNARY(NEG, x)
#define ABS(x) UNARY(ABS, x)
#define ROOT(x) UNARY(SQRT, x)
#define FUSED(x, y, z) emit(INSTRUCTION(FUSED, 0), x, y, z)
#define AT_MOST(x, limit) BINARY(AT_MOST, NUMBER(limit), x)
#define AT_LEAST(x, limit) BINARY(AT_LEAST, NUMBER(limit), x)
#define LESS(x, y) BINARY(LT, x, y)
#define EQUAL(x, y) BINARY(EQ, x, y)
#define SELECT(mask, x, y) emit(INSTRUCTION(SELECT, 0), mask, x, y)
#define BIT_AND(x, y) BINARY(BIT_AND, x, y)
#define BIT_OR(x, y) BINARY(BIT_OR, x, y)
#define BIT_XOR(x, y) BINARY(BIT_XOR, x, y)
#define BIT_ADD(x, y) BINARY(BIT_ADD, x, y)
#define BIT_SUB(x, y) BINARY(BIT_SUB, x, y)
#define SHIFT_LEFT(x, count) emit(INSTRUCTION(SHIFT_LEFT, count), x, NONE, NONE)
#define SHIFT_RIGHT(x, count) emit(INSTRUCTION(SHIFT_RIGHT, count), x, NONE, NONE)

#define AG_V(name) name##_f32
#include "kernels/simd/approximations.inc"
#undef AG_V
#define AG_V(name) name##_f64
#include "kernels/simd/approximations.inc"
#undef AG_V

#define APPLY(name, b, x)                                                                          \
    (ag_instruction_of(b, x)->dtype == AG_F32 ? name##_f32 : name##_f64)((emitted){b, .v = (x)}).v

#define DEFINE(name)                                                                               \
    ag_value ag_approximate_##name(ag_builder *b, ag_value x) { return APPLY(name, b, x); }
AG_APPROXIMATED_OPS(DEFINE)
AG_APPROXIMATED_SHORTCUTS(DEFINE)

static void guard_circle_limit(ag_builder *b, ag_value x) {
    ag_dtype dtype = ag_instruction_of(b, x)->dtype;
    ag_value far = APPLY(is_past_circle_limit, b, x), failure = ag_emit_number(b, dtype, NAN);
    ag_guard(b, ag_emit(b, AG_OP_SELECT, far, failure, ag_emit_number(b, dtype, 0)));
}

ag_value ag_approximate_sin(ag_builder *b, ag_value x) {
    guard_circle_limit(b, x);
    return APPLY(near_sin, b, x);
}

ag_value ag_approximate_cos(ag_builder *b, ag_value x) {
    guard_circle_limit(b, x);
    return APPLY(near_cos, b, x);
}
