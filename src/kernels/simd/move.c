#include "kernels/move.h"

#include "vector.h"

typedef uint8_t word_1;
typedef uint32_t word_4 __attribute__((may_alias));
typedef uint64_t word_8 __attribute__((may_alias, aligned(4)));
typedef struct __attribute__((may_alias)) {
    uint64_t half[2];
} word_16;

#define AG_V(name) name##_1
#include "move.inc"
#define AG_V(name) name##_4
#include "move.inc"
#define AG_V(name) name##_8
#include "move.inc"
#define AG_V(name) name##_16
#include "move.inc"

const ag_mover_table AG_ISA_NAME(ag_movers) = {{move_1, move_8, move_4, move_8, move_8, move_16}};
