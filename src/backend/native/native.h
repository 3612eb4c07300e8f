/* The native back end: machine code that is made in the process, with no external compiler.
 *
 * Read ag_compile_kernel in kernel.c first. A kernel is a program of primitives on one real type.
 * select.c picks its machine instructions, registers.c gives them registers, and a target
 * (target.h) encodes them. All kernels of a plan go into one module, which is mapped once. */
#ifndef AG_BACKEND_NATIVE_NATIVE_H
#define AG_BACKEND_NATIVE_NATIVE_H

#include "backend/native/target.h"
#include "ir/program.h"

/* Runs over n elements. Gives 0, unless a guard of a speculative program has failed. */
typedef int ag_native_function(int64_t n, char *const *bases);

/* Executable memory. Starts zeroed. */
typedef struct {
    void *start;
    size_t bytes;
} ag_mapping_of_code;

typedef struct {
    ag_native_function **entry;
    int32_t begin, end; /* in the code */
} ag_symbol;

typedef struct {
    ag_assembler assembler;
    ag_bump_allocator scratch; /* for what is needed only while one program is compiled */
    /* Optional: is given the owner of the assembler's scratch after each kernel, to empty it. */
    void (*clear_scratch)(void *owner);
    AG_VECTOR_OF(ag_symbol) symbols;
    struct ag_known_kernel *known;
    size_t known_size, known_count;
} ag_module;

/* The target for this processor. NULL if there is none, if AG_BACKEND asks for the interpreter, or
 * if the system refuses executable memory. */
const ag_target *ag_native_target(void);

static inline int ag_lanes_of(const ag_target *target, ag_dtype dtype) {
    return target->vector_bytes / (int)ag_dtype_size(dtype);
}

/* A constant as it stands in a lane. */
static inline uint64_t ag_lane_bits(const ag_program *p, const ag_instruction *constant) {
    const ag_number_entry *number = &p->number.at[constant->number];
    if (constant->dtype == AG_BOOL) return number->real ? UINT64_MAX : 0;
    uint64_t bits;
    memcpy(&bits, number->bytes, sizeof bits);
    return bits;
}

/* Memory as a kernel sees it: a run of elements, or one element that stands for all. */
static inline ag_walk ag_run_at(int base, int64_t offset, bool advances) {
    static const int64_t one = 1;
    return (ag_walk){{base, offset}, .stride = advances ? &one : NULL};
}

typedef enum {
    AG_ONE_ELEMENT,
    AG_ONE_VECTOR,
    AG_WHOLE_VECTORS, /* n is a multiple of the lanes */
    AG_ANY_LENGTH,
    AG_EACH_ELEMENT, /* a loop on scalars, which only a kernel that carries has */
} ag_kernel_length;

/* A kernel keeps so many pointer registers for its constants and spills. */
#define AG_OWN_POINTERS 2

#define AG_MOST_TOTALS 6
#define AG_MOST_OVERLAPPED 8

/* A speculative kernel with a loop may carry values from round to round, in slots of memory that
 * have no stride and fill whole vectors. A round reads what the round before it has stored. Such a
 * kernel may also take single lanes of a vector, each through a vector of memory below its spills.
 */
typedef struct {
    int base;    /* of the slots, or 0 if there are none */
    int vectors; /* of a round, and of a slot */
    bool stops;  /* the loop ends after a round that has made the first slot NaN */
    /* A loop on scalars may walk through the bases after that one with these strides, in bytes. */
    const int32_t *stride;
} ag_carrying;

/* So many such bases always get a register. */
#define AG_MOST_WALKS 7

/* A kernel of any length may have up to AG_MOST_TOTALS folds, each of which sums all n elements in
 * a register, and sets one element of memory or, if it is shared, adds to it.
 *
 * A kernel's loads and stores have a stride of 1 or none, and offsets below 2^30. Its masks have
 * the size of its real type in memory too. Unless the program is speculative, each element's stores
 * follow all its loads, so the two may overlap. */
typedef struct {
    ag_program *program;
    ag_dtype dtype;
    ag_kernel_length length;
    ag_address spills;          /* aligned to 64 */
    ag_native_function **entry; /* is set when the module is loaded */
    int overlaps;               /* a loop may work on so many vectors at once, if that is not 0 */
    ag_carrying carries;
} ag_kernel_source;

/* For a kernel that takes so many vectors in a call, and so many elements in all. On few, the
 * longer code would not pay for its compilation. */
static inline int ag_vectors_to_overlap(int64_t vectors, int64_t elements) {
    return elements < 64 ? 0 : (int)ag_min64(vectors, AG_MOST_OVERLAPPED);
}

/* Adds a kernel to the module, and returns the bytes that it spills, or -1 if there is no memory.
 */
int64_t ag_compile_kernel(ag_module *module, const ag_kernel_source *source);

/* Maps the code and sets each kernel's entry. The pages are never writable and executable at once.
 * False if there is no memory. */
bool ag_load_module(const ag_module *module, ag_mapping_of_code *mapping);

void ag_unload_code(ag_mapping_of_code mapping);

#endif
