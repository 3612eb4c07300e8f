/* The program form that every back end reads.
 *
 * A program is the body of a loop over a static shape, in static single assignment form:
 * instruction k makes value k, from values before it. The sum of the squares of 1000 numbers prints
 * as
 *
 *     loop over [1000]
 *       v0 = load.f64 base2 by [1]
 *       v1 = mul.f64 v0, v0
 *       fold.f64 sum v1, base3 by [0]
 *
 * Memory is named by a base, which the caller binds at each run, or by an array of the constant
 * pool. No instruction holds an address or a function of the host. build.h makes programs. */
#ifndef AG_IR_PROGRAM_H
#define AG_IR_PROGRAM_H

#include "ir/allocator.h"
#include "kernels/elementwise.h"
#include "kernels/reduce.h"

#include <stdio.h>

/* X(opcode, its text, operands, what else it has, its kind) */
#define AG_OPCODES(X)                                                                              \
    X(CONSTANT, "constant", 0, NUMBER, SOURCE)                                                     \
    X(LOAD, "load", 0, ACCESS, SOURCE)                                                             \
    X(STORE, "store", 1, ACCESS, SINK)                                                             \
    X(ADD, "add", 2, NOTHING, PRIMITIVE)                                                           \
    X(SUB, "sub", 2, NOTHING, PRIMITIVE)                                                           \
    X(MUL, "mul", 2, NOTHING, PRIMITIVE)                                                           \
    X(DIV, "div", 2, NOTHING, PRIMITIVE)                                                           \
    X(CHAIN, "chain", 2, NOTHING, PRIMITIVE) /* a product in which an exact zero wins */           \
    X(CARRY, "carry", 2, NOTHING, PRIMITIVE) /* and one in which only a first zero does */         \
    X(NEG, "neg", 1, NOTHING, PRIMITIVE)                                                           \
    X(ABS, "abs", 1, NOTHING, PRIMITIVE)                                                           \
    X(SQRT, "sqrt", 1, NOTHING, PRIMITIVE)                                                         \
    X(FLOOR, "floor", 1, NOTHING, PRIMITIVE)                                                       \
    X(CEIL, "ceil", 1, NOTHING, PRIMITIVE)                                                         \
    X(ROUND, "round", 1, NOTHING, PRIMITIVE)                                                       \
    X(EQ, "eq", 2, NOTHING, PRIMITIVE)                                                             \
    X(NE, "ne", 2, NOTHING, PRIMITIVE)                                                             \
    X(LT, "lt", 2, NOTHING, PRIMITIVE)                                                             \
    X(LE, "le", 2, NOTHING, PRIMITIVE)                                                             \
    X(AND, "and", 2, NOTHING, PRIMITIVE)                                                           \
    X(OR, "or", 2, NOTHING, PRIMITIVE)                                                             \
    X(SELECT, "select", 3, NOTHING, PRIMITIVE)                                                     \
    X(FUSED, "fused", 3, NOTHING, PRIMITIVE) /* x y + z; from here on, see ag_is_native_only */    \
    X(AT_MOST, "at_most", 2, NOTHING, PRIMITIVE) /* of a limit and a number, which may be NaN */   \
    X(AT_LEAST, "at_least", 2, NOTHING, PRIMITIVE)                                                 \
    X(BIT_AND, "bit_and", 2, NOTHING, PRIMITIVE) /* on the bits of real numbers */                 \
    X(BIT_OR, "bit_or", 2, NOTHING, PRIMITIVE)                                                     \
    X(BIT_XOR, "bit_xor", 2, NOTHING, PRIMITIVE)                                                   \
    X(BIT_ADD, "bit_add", 2, NOTHING, PRIMITIVE) /* on those bits as unsigned integers */          \
    X(BIT_SUB, "bit_sub", 2, NOTHING, PRIMITIVE)                                                   \
    X(SHIFT_LEFT, "shift_left", 1, NOTHING, PRIMITIVE) /* by `rule` bits */                        \
    X(SHIFT_RIGHT, "shift_right", 1, NOTHING, PRIMITIVE)                                           \
    X(CAST, "cast", 1, NOTHING, FUNCTION)                                                          \
    X(CONJ, "conj", 1, NOTHING, FUNCTION)                                                          \
    X(IMAG, "imag", 1, NOTHING, FUNCTION)                                                          \
    X(COMPLEX, "complex", 2, NOTHING, FUNCTION)                                                    \
    X(UNARY, "unary", 1, NOTHING, FUNCTION)         /* derivative `order` of a unary `rule` */     \
    X(BINARY, "binary", 2, NOTHING, FUNCTION)       /* a binary `rule` */                          \
    X(PARTIAL, "partial", 3, NOTHING, FUNCTION)     /* of (a, b, t): t times its slope in a */     \
    X(CALLBACK1, "callback", 1, CALLBACK, FUNCTION) /* a kernel that runs the user's C */          \
    X(CALLBACK2, "callback", 2, CALLBACK, FUNCTION)                                                \
    X(CALLBACK3, "callback", 3, CALLBACK, FUNCTION)                                                \
    X(REDUCE_ROWS, "reduce_rows", 1, NOTHING, ACROSS) /* each row, by the reduction `rule` */      \
    X(SPREAD_ROWS, "spread_rows", 1, NOTHING, ACROSS) /* a row's value at each of its elements */  \
    X(PACK, "pack", 0, LIST, ACROSS)                  /* a uniform value for each lane */          \
    X(LANE, "lane", 1, LANE, ACROSS)                  /* one lane, as a uniform value */           \
    X(LOAD_ROWS, "load_rows", 0, ACCESS, SOURCE)      /* the rows that positions pick */           \
    X(LOAD_PIECES, "load_pieces", 0, ACCESS, SOURCE)  /* see ag_pieces */                          \
    X(MATVEC, "matvec", 0, ACCESS, SOURCE)            /* each row of a matrix times a vector */    \
    X(FOLD, "fold", 1, ACCESS, SINK) /* reduces by `rule` wherever the stride is 0 */              \
    X(FOLD_MATVEC, "fold_matvec", 1, ACCESS, SINK) /* sums a matrix's rows, so weighted */         \
    X(CLEAR, "clear", 0, ACCESS, SINK) /* zeros memory just before shared stores reach it */

#define AG_OPCODE_NAME_(name, ...) AG_OP_##name,
typedef enum { AG_NO_OPCODE, AG_OPCODES(AG_OPCODE_NAME_) } ag_opcode;

typedef struct {
    const char *text;
    int operands;
    enum {
        AG_HAS_NOTHING,
        AG_HAS_NUMBER,
        AG_HAS_ACCESS,
        AG_HAS_LIST,
        AG_HAS_CALLBACK,
        AG_HAS_LANE
    } has;
    enum {
        AG_KIND_SOURCE,
        AG_KIND_SINK,      /* writes memory, and gives no value */
        AG_KIND_PRIMITIVE, /* elementwise, and on real numbers about one machine instruction */
        AG_KIND_FUNCTION,  /* elementwise, by a kernel of the library */
        AG_KIND_ACROSS,    /* relates different elements */
    } kind;
} ag_opcode_info;
extern const ag_opcode_info ag_opcodes[];

/* The number of an instruction, and so of its value. */
typedef int32_t ag_value;
#define AG_NO_VALUE (-1)

/* How often a value changes. An elementwise instruction changes as often as any of its operands. */
typedef enum { AG_UNIFORM, AG_PER_ROW, AG_PER_ELEMENT } ag_extent;

typedef struct {
    ag_opcode opcode : 8;
    ag_dtype dtype : 8; /* of its value; for a sink, of the memory */
    ag_extent extent : 7;
    bool guarded : 1; /* the run counts only if this value is finite; see ag_program */
    uint8_t rule, order;
    ag_value operand[3];
    union {
        int32_t number, access, list,
            callback; /* where it is in the program's array of that name */
        int32_t lane;
    };
} ag_instruction;

/* Base 0 is null, so that a back end can link an array of the pool as an offset from it. A pipeline
 * replaces AG_BASE_SLAB before a back end sees it. */
enum { AG_BASE_SLAB = -1, AG_BASE_POOL, AG_BASE_WORKSPACE, AG_BASE_INPUTS };

/* An address that is known once a run has bound its bases. */
typedef struct {
    int base;
    int64_t offset; /* in bytes */
} ag_address;

static inline char *ag_resolve(char *const *bases, ag_address at) {
    return (char *)((uintptr_t)bases[at.base] + (uintptr_t)at.offset); // NOLINT(*-no-int-to-ptr)
}

/* Memory that the loop walks through. */
typedef struct {
    ag_address at;
    int32_t array;         /* of the pool, if that is the base */
    const int64_t *stride; /* in elements, for each axis of the loop; NULL if all are 0 */
} ag_walk;

/* A box of indices, and the memory that has its elements. The strides are on the axes of the box.
 */
typedef struct {
    ag_walk memory;
    const int64_t *start, *end;
} ag_piece;

/* So many elements follow the first period of a table that repeats. */
#define AG_PERIOD_OVERHANG 4096

/* An array that is made of up to 64 pieces, and that a loop reads in row-major order. A piece hides
 * those before it, and what none covers may be anything. */
typedef struct {
    int rank, count;
    const int64_t *shape;
    const ag_piece *piece;
    int64_t period; /* if not 0, the one piece is a table that repeats after so many elements */
} ag_pieces;

/* How an instruction touches memory. */
typedef struct {
    ag_walk memory;
    int shared;       /* those with the same non-zero number touch the same elements, in order */
    bool in_place;    /* a store over what earlier loads read, at the same indices */
    int same_as_base; /* of such a store: another base that may be bound to its memory, or 0 */
    union {
        struct {
            ag_walk positions;
            int64_t row_stride;
        } lookup;                /* LOAD_ROWS */
        const ag_pieces *pieces; /* LOAD_PIECES, whose `memory` is unused */
        struct {
            ag_walk vector;
            int64_t columns;
        } matrix;        /* MATVEC and FOLD_MATVEC, in a loop with one axis */
        int64_t cleared; /* CLEAR: the number of elements */
    };
} ag_access;

typedef struct {
    _Alignas(8) char bytes[16]; /* one element of its instruction's type */
    double real;                /* the same number, or NaN if it is complex */
} ag_number_entry;

typedef struct {
    int rank, row_rank; /* the last `row_rank` axes make a row */
    const int64_t *shape;
    /* A speculative program assumes that its numbers are finite: a chain is a plain product, and a
     * constant zero may have dropped its other factor. Its guards tell whether a run was right. */
    bool speculative;
    AG_VECTOR_OF(ag_instruction) code;
    AG_VECTOR_OF(ag_access) access;
    AG_VECTOR_OF(ag_value) list; /* the operands of each PACK, one for each element of the loop */
    /* The constant pool. Its arrays are borrowed. */
    AG_VECTOR_OF(ag_number_entry) number;
    AG_VECTOR_OF(const char *) array;
    AG_VECTOR_OF(ag_kernel *) callback;
} ag_program;

static inline const ag_opcode_info *ag_info_of(const ag_instruction *in) {
    return &ag_opcodes[in->opcode];
}

/* Where a walk starts. An array of the pool is an offset from the null base. */
static inline ag_address ag_linked(const ag_program *p, const ag_walk *walk) {
    ag_address at = walk->at;
    if (at.base == AG_BASE_POOL) at.offset += (intptr_t)p->array.at[walk->array];
    return at;
}

/* Whether it is a product that differs from the plain one only where that is NaN. */
static inline bool ag_is_careful_product(const ag_instruction *in) {
    return in->opcode == AG_OP_CHAIN || in->opcode == AG_OP_CARRY;
}

/* Whether it is a part of an inlined function (approximations.h), and so has no kernel. */
static inline bool ag_is_native_only(const ag_instruction *in) {
    return in->opcode >= AG_OP_FUSED && in->opcode <= AG_OP_SHIFT_RIGHT;
}

static inline bool ag_is_elementwise_opcode(const ag_instruction *in) {
    return ag_info_of(in)->kind == AG_KIND_PRIMITIVE || ag_info_of(in)->kind == AG_KIND_FUNCTION;
}

static inline int64_t ag_loop_elements(const ag_program *p) {
    return ag_product(p->shape, p->rank);
}

typedef struct {
    ag_value *at;
    int count;
} ag_operands;

static inline ag_operands ag_operands_of(const ag_program *p, ag_value v) {
    ag_instruction *in = &p->code.at[v];
    if (in->opcode == AG_OP_PACK)
        return (ag_operands){p->list.at + in->list, (int)ag_loop_elements(p)};
    return (ag_operands){in->operand, ag_info_of(in)->operands};
}

/* The real number that a value is, or NaN if it is not a constant. */
static inline double ag_real_constant(const ag_program *p, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    return in->opcode == AG_OP_CONSTANT ? p->number.at[in->number].real : __builtin_nan("");
}

/* The kernel that computes an elementwise instruction. For a derivative it is a jet kernel, and for
 * a PARTIAL a dual kernel; see kernels/elementwise.h. */
ag_kernel *ag_kernel_of(const ag_program *p, const ag_instruction *in);

/* Which argument of that kernel is the instruction's value. Its operands come first. */
static inline int ag_result_argument(const ag_instruction *in) {
    if (in->opcode == AG_OP_PARTIAL) return 5;
    return in->order ? 2 + in->order : ag_info_of(in)->operands;
}

/* Whether an instruction calls a transcendental function. */
bool ag_is_heavy(const ag_instruction *in);

/* Drops what neither a sink nor a guard needs, and numbers the rest anew. A builder cannot go on
 * with the program afterwards. False if there is no memory. */
bool ag_drop_dead_code(ag_program *p, ag_bump_allocator memory);

/* Guards what a speculative program needs beyond the dropped factors, which its builder has
 * guarded, and removes each guard that another implies. False if there is no memory. */
bool ag_place_guards(ag_program *p, ag_bump_allocator memory);

/* Each line begins with `indent` spaces. */
void ag_print_program(FILE *stream, const ag_program *p, int indent);

/* NULL if the program is well formed. Otherwise the broken rule, and in `*at` who breaks it. */
const char *ag_verify_program(const ag_program *p, ag_value *at);

#endif
