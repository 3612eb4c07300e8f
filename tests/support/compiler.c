/* Memory for the compiler, and the running of a program by itself. */
#include "compiler.h"

#include "backend/interpret/loop.h"
#include "fuzz.h"

#include <math.h>

typedef struct block {
    struct block *next;
    _Alignas(16) char bytes[];
} block;
static block *blocks;

static void *allocate(void *owner, size_t bytes) {
    (void)owner;
    block *newest = malloc(sizeof *newest + bytes);
    REQUIRE(newest, "%zu bytes", bytes);
    newest->next = blocks;
    blocks = newest;
    return newest->bytes;
}

const ag_bump_allocator compiler_memory = {allocate, NULL};

void drop_compiler_memory(void) {
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

void run_as_loop(const ag_program *p, const ag_target *target, char *const *bases) {
    ag_value at;
    const char *broken = ag_verify_program(p, &at);
    REQUIRE(!broken, "v%d: %s", at, broken);
    ag_module module = module_for(target);
    ag_mapping_of_code code = {0};
    const ag_loop *loop = ag_translate_loop(p, &module, compiler_memory);
    REQUIRE(loop && ag_load_module(&module, &code), "no loop");
    void *scratch = aligned_alloc(64, (size_t)ag_round_up(ag_loop_scratch(loop, 1) + 1, 64));
    REQUIRE(scratch, "no memory");
    ag_loop_run(loop, bases, scratch, 1);
    free(scratch);
    ag_unload_code(code);
}

double real_at(ag_dtype dtype, const void *array, int64_t index) {
    return dtype == AG_F64 ? ((const double *)array)[index] : ((const float *)array)[index];
}

void set_real(ag_dtype dtype, void *array, int64_t index, double number) {
    if (dtype == AG_F64)
        ((double *)array)[index] = number;
    else
        ((float *)array)[index] = (float)number;
}

bool is_same_real(double x, double y) {
    return isnan(x) ? isnan(y) : x == y && !signbit(x) == !signbit(y);
}
