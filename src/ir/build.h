/* Building a program. Equal instructions are shared, and each is simplified as it is added, so the
 * zeros and ones of seeds never become code. After a failure every function gives value 0, so that
 * a caller checks `failed` once. */
#ifndef AG_IR_BUILD_H
#define AG_IR_BUILD_H

#include "ir/program.h"

typedef struct {
    ag_value first, next;
} ag_user_link;

/* How far rules of real numbers become primitives. Each level includes the one before. */
typedef enum {
    AG_KEEP_RULES,
    AG_EXPAND_LIGHT,
    AG_EXPAND_FORMULAS,  /* all that have a formula, so that only values of math.h are called */
    AG_EXPAND_FUNCTIONS, /* those of approximations.h too; a rule that needs another stays a call */
} ag_expansion;

typedef struct {
    ag_program program;
    ag_bump_allocator memory;
    bool failed;
    ag_expansion expands;
    bool any_zero; /* the sign of a zero does not matter in what is added now */
    /* To find equal instructions. Each is listed with its latest operand, whose list is still in
     * the cache; or in the hash table, if it has no operand or that list is full. */
    AG_VECTOR_OF(ag_user_link) users;
    struct ag_hashed_value *table;
    size_t table_size, hashed;
} ag_builder;

/* Borrows `shape`. False if there is no memory. */
bool ag_builder_begin(ag_builder *b, ag_bump_allocator memory, int rank, const int64_t *shape);

static inline const ag_instruction *ag_instruction_of(const ag_builder *b, ag_value v) {
    return &b->program.code.at[v];
}

/* Adds an instruction as it is, or finds its equal. */
ag_value ag_emit_raw(ag_builder *b, ag_instruction in);

/* A constant from one element in memory, and from a double. */
ag_value ag_emit_element(ag_builder *b, ag_dtype dtype, const void *element);
ag_value ag_emit_number(ag_builder *b, ag_dtype dtype, double number);

/* A source or a sink, whose operand is in `in`. Its strides are borrowed. */
ag_value ag_emit_access(ag_builder *b, ag_instruction in, const ag_access *access);

/* A call of a kernel on the first `operands` of the instruction. It is never constant-folded or
 * shared. */
ag_value ag_emit_callback(ag_builder *b, ag_instruction in, int operands, ag_kernel *kernel);

/* The number of an array in the pool. */
int32_t ag_pool_array(ag_builder *b, const char *data);

/* A value with one of these uniform values in each lane. */
ag_value ag_emit_pack(ag_builder *b, const ag_value *lanes);
ag_value ag_emit_lane(ag_builder *b, ag_value x, int32_t lane);

/* Adds an elementwise instruction, whose extent it works out, or something simpler. */
ag_value ag_emit_elementwise(ag_builder *b, ag_instruction in);

/* The same for a primitive, whose operands tell its type. Unused operands are 0. */
ag_value ag_emit(ag_builder *b, ag_opcode opcode, ag_value x, ag_value y, ag_value z);

static inline ag_value ag_emit1(ag_builder *b, ag_opcode opcode, ag_value x) {
    return ag_emit(b, opcode, x, 0, 0);
}
static inline ag_value ag_emit2(ag_builder *b, ag_opcode opcode, ag_value x, ag_value y) {
    return ag_emit(b, opcode, x, y, 0);
}

static inline bool ag_commutes(ag_opcode opcode) {
    return opcode == AG_OP_ADD || opcode == AG_OP_MUL || opcode == AG_OP_CHAIN;
}

/* Makes a run of a speculative program count only if `x` is finite. */
void ag_guard(ag_builder *b, ag_value x);

#endif
