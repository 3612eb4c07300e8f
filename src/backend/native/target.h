/* What the code generator asks of a processor: a few instructions on vector registers, and the
 * frame of a function around them. x86.c and aarch64.c encode these, and nothing else is particular
 * to a processor.
 *
 * A function is `int f(int64_t n, char *const *bases)`. It keeps some of the bases in pointer
 * registers, and an index that counts the bytes that its loops have passed. A mask is a vector
 * whose lanes are all ones or all zeros. */
#ifndef AG_BACKEND_NATIVE_TARGET_H
#define AG_BACKEND_NATIVE_TARGET_H

#include "ir/allocator.h"
#include "kernels/array.h"

typedef enum {
    AG_MACHINE_ADD,
    AG_MACHINE_SUB,
    AG_MACHINE_MUL,
    AG_MACHINE_DIV,
    AG_MACHINE_AND,
    AG_MACHINE_OR,
    AG_MACHINE_XOR,
    AG_MACHINE_AT_MOST, /* of x, which is not NaN, and y, which wins if it is */
    AG_MACHINE_AT_LEAST,
    AG_MACHINE_ADD_BITS, /* as integers */
    AG_MACHINE_SUB_BITS,
    AG_MACHINE_SHIFT_LEFT, /* by as many bits as the offset of y says */
    AG_MACHINE_SHIFT_RIGHT,
    AG_MACHINE_EQ,
    AG_MACHINE_NE, /* holds for NaN, as in C */
    AG_MACHINE_LT,
    AG_MACHINE_LE,
    AG_MACHINE_SQRT,
    AG_MACHINE_FLOOR,
    AG_MACHINE_CEIL,
    AG_MACHINE_ROUND, /* in the present rounding mode */
    /* These take three operands, and may have to overwrite one of them. */
    AG_MACHINE_SELECT, /* x ? y : z */
    AG_MACHINE_FMADD,  /* x y + z */
    AG_MACHINE_FMSUB,  /* x y - z */
    AG_MACHINE_FNMADD, /* z - x y */
} ag_machine_op;

#define AG_NO_REGISTER (-1)

/* A vector register, or else memory. */
typedef struct {
    int8_t vector;  /* or AG_NO_REGISTER */
    int8_t pointer; /* the register that holds the base, or AG_NO_REGISTER */
    bool indexed;   /* the index is added */
    bool splat;     /* one element stands for all lanes */
    int32_t base;   /* its place among the bases, where it is read if no register holds it */
    int32_t offset; /* in bytes */
} ag_machine_operand;

static inline ag_machine_operand ag_in_register(int vector) {
    return (ag_machine_operand){.vector = (int8_t)vector};
}

static inline bool ag_in_memory(ag_machine_operand x) { return x.vector == AG_NO_REGISTER; }

static inline bool ag_same_address(ag_machine_operand x, ag_machine_operand y) {
    return x.pointer == y.pointer && x.base == y.base && x.indexed == y.indexed &&
           x.offset == y.offset;
}

/* Which operand's register must take the result of an instruction of three operands. */
typedef enum { AG_OVERWRITES_NONE, AG_OVERWRITES_LAST, AG_OVERWRITES_ANY } ag_overwritten;

/* A function uses the first so many registers of each kind. */
typedef struct {
    int pointers, vectors;
} ag_registers_used;

#define AG_ANCHORS 5

typedef struct ag_target ag_target;

/* Machine code so far. After a failure to grow, it drops what it is given. */
typedef struct {
    const ag_target *target;
    ag_bump_allocator memory;  /* for the code */
    ag_bump_allocator scratch; /* for what is needed only while one kernel is compiled */
    AG_VECTOR_OF(uint8_t) code;
    bool failed;
    /* Of the instructions to come: */
    ag_dtype dtype; /* f32 or f64 */
    bool scalar;    /* only lane 0 counts, and memory is one element */
    bool partial;   /* only the first lanes count; see `begin_part` */
    /* The addresses that a target with short offsets has lately put in spare registers. */
    ag_machine_operand anchor[AG_ANCHORS];
    int anchors_set;
} ag_assembler;

void ag_put_bytes(ag_assembler *a, const void *bytes, int count);

struct ag_target {
    int vector_bytes, vectors, pointers; /* the last two count registers */
    bool splat_operands;                 /* a splat can be a memory operand */
    int spill_bias; /* this many vectors below a pointer have short addresses */
    /* Optional: an older encoding with fewer registers, in which comparisons are cheaper. */
    const ag_target *for_comparisons;

    /* They save and restore what the calling convention asks. The index starts at 0. */
    void (*enter)(ag_assembler *a, ag_registers_used used);
    void (*leave)(ag_assembler *a, ag_registers_used used, int result);
    /* Set a pointer register to a base plus a displacement, and to an earlier place in the code. */
    void (*bind_base)(ag_assembler *a, int pointer, int32_t base, int32_t displacement);
    void (*bind_code)(ag_assembler *a, int pointer, int32_t position);

    /* What lies between the two runs for as long as `lanes` of the n elements are left. Each round
     * takes them from n, and adds their bytes to the index. The second gets what the first gives.
     */
    int32_t (*begin_loop)(ag_assembler *a, int lanes);
    void (*end_loop)(ag_assembler *a, int lanes, int32_t begun);
    /* Optional: after a loop, chooses as many lanes as elements are left, and jumps if none are. In
     * `partial` code the other lanes touch no indexed memory, take no jump, and stay as they are in
     * a register to which something is added. */
    int32_t (*begin_part)(ag_assembler *a);
    /* Moves the index past so many elements, and gives others back to n. */
    void (*skip)(ag_assembler *a, int passed, int returned);
    /* Adds so many bytes to a pointer register. */
    void (*advance)(ag_assembler *a, int pointer, int32_t bytes);
    /* Jumps forward, to wherever `land` is given the result. The second overwrites `scratch`. */
    int32_t (*jump)(ag_assembler *a);
    int32_t (*jump_if_nan)(ag_assembler *a, int vector, int scratch);
    void (*land)(ag_assembler *a, int32_t jump);

    void (*move)(ag_assembler *a, int vector, ag_machine_operand from);
    void (*store)(ag_assembler *a, ag_machine_operand to, int vector);
    /* Whether `op` can read this memory as its last operand, or as any one of a multiply-add's. */
    bool (*takes_memory)(const ag_assembler *a, ag_machine_op op, ag_machine_operand memory);
    ag_overwritten (*overwrites)(const ag_assembler *a, ag_machine_op op);
    /* `x` has three entries, however many of them `op` takes. */
    void (*compute)(ag_assembler *a, ag_machine_op op, int result, const ag_machine_operand *x);
};

extern const ag_target ag_avx2_target, ag_avx512_target, ag_neon_target;

#endif
