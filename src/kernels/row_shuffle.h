/* Builds rows that fit in one vector, each by a few permutations of rows of other arrays. A pad or
 * a roll of short rows then takes one load and one store for each row. */
#ifndef AG_KERNELS_ROW_SHUFFLE_H
#define AG_KERNELS_ROW_SHUFFLE_H

#include "kernels/array.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

/* A word has 4 bytes, and a bit in each mask. */
#define AG_SHUFFLED_WORDS 16
#define AG_MOST_SHUFFLES 3

typedef struct {
    const char *window; /* the first word that the first row reads */
    int64_t row_bytes;
    uint16_t reads, writes;
    uint16_t adds;                   /* the written words that an earlier shuffle has written too */
    int32_t pick[AG_SHUFFLED_WORDS]; /* for each written word, one of the window */
} ag_shuffle;

/* Words that no shuffle writes become 0. */
typedef struct {
    ag_shuffle shuffle[AG_MOST_SHUFFLES];
    int shuffles, words;
    bool adds_doubles; /* and not floats */
    char *out;         /* row-major */
} ag_row_shuffle;

/* A task over the rows of an ag_row_shuffle, or NULL if the instruction set has no such
 * permutations. */
typedef struct {
    ag_range_task *run;
} ag_row_shuffler;
AG_DECLARE_PER_ISA(ag_row_shuffler, ag_row_shufflers)

#endif
