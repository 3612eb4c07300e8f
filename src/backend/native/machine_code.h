/* The body of a kernel between instruction selection and register allocation: machine instructions
 * on as many virtual registers as they like. */
#ifndef AG_BACKEND_NATIVE_MACHINE_CODE_H
#define AG_BACKEND_NATIVE_MACHINE_CODE_H

#include "backend/native/native.h"

/* Instruction k defines virtual register k. */
typedef struct {
    enum {
        AG_NAME_MEMORY, /* its register is loaded, or read in place, wherever it is used */
        AG_COMPUTE_REGISTER,
        AG_STORE_REGISTER,
        AG_ADD_TO_TOTAL,
        AG_JUMP_IF_NAN,
    } role : 8;
    ag_machine_op op : 8;
    int operands : 8;
    int total : 8; /* the register that it adds to */
    uint8_t shift; /* in bits */
    int32_t operand[3];
    ag_machine_operand memory; /* that it names or stores to */
} ag_machine_instruction;

typedef AG_VECTOR_OF(ag_machine_instruction) ag_machine_code;

/* Where a kernel finds things. */
typedef struct {
    const ag_kernel_source *source;
    ag_machine_operand *memory;               /* for each constant, load and store of the program */
    ag_machine_operand zero, sign, magnitude; /* constants: 0, the sign bit, and all other bits */
    ag_machine_operand spills;                /* the first slot */
} ag_kernel_frame;

/* Reorders a program whose stores touch nothing that it loads. False without memory. */
bool ag_order_for_registers(ag_program *p, ag_bump_allocator memory);

/* The same for a loop whose rounds wait for its stores to `base`. */
bool ag_order_for_latency(ag_program *p, int base, ag_bump_allocator memory);

/* With `careful`, a chain is exact. Without, it is a product, and a jump is taken if a guard fails:
 * at the end of a speculative program, and otherwise before its stores. False without memory. */
bool ag_select_instructions(const ag_kernel_frame *frame, bool careful, ag_bump_allocator memory,
                            ag_machine_code *code);

/* Makes the body for several vectors from that for one, with a jump for each if it has one. Returns
 * their number, or 0 if the loop would gain nothing. */
int ag_overlap_vectors(ag_assembler *a, const ag_kernel_source *source, const ag_machine_code *body,
                       ag_machine_code *ordered);

#define AG_MOST_VECTORS 32

/* The registers that a loop keeps throughout: first those of its running totals, and then up to
 * `count` those with memory that it reads but does not walk through. */
typedef struct {
    ag_machine_operand at[AG_MOST_VECTORS];
    int totals, count;
} ag_invariants;

/* No code needs more vector registers than this says, if it is the body of a loop or not. */
int ag_vectors_wanted(ag_assembler *a, const ag_machine_code *code, bool loops);

/* Loads a loop's invariants into the registers that its body can spare. */
ag_invariants ag_hoist_invariants(ag_assembler *a, const ag_machine_code *body, int totals);

/* The same, beside the registers that are held already. Memory that the body stores to is left out.
 */
void ag_hoist_more_invariants(ag_assembler *a, const ag_machine_code *body, ag_invariants *held);

/* The register that holds this memory, or else the memory. */
static inline ag_machine_operand ag_where_held(const ag_invariants *held, ag_machine_operand x) {
    for (int vector = held->totals; vector < held->count; vector++)
        if (ag_same_address(held->at[vector], x)) return ag_in_register(vector);
    return x;
}

typedef struct {
    int64_t spill_bytes;
    int jumps;
    int32_t jump[AG_MOST_OVERLAPPED]; /* for the target's `land` */
} ag_assembled;

/* Allocates registers, and encodes. Lack of memory makes the assembler fail. */
ag_assembled ag_assemble_code(ag_assembler *a, const ag_machine_code *code,
                              ag_machine_operand spills, const ag_invariants *hoisted);

/* The whole loop of a kernel that carries, from its body for one vector. */
ag_assembled ag_emit_carrying_loop(ag_assembler *a, const ag_kernel_frame *frame,
                                   const ag_machine_code *one_vector);

#endif
