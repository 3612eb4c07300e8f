/* Sweeps over the entries of a scalar tape, for several seeds at once. */
#ifndef AG_KERNELS_SWEEP_H
#define AG_KERNELS_SWEEP_H

#include "kernels/isa.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { AG_SWEEP_LANES = 4 };

/* As ag_taped lays it out: the slopes by two earlier positions. */
typedef struct __attribute__((may_alias)) {
    double da, db;
    uint32_t a, b;
} ag_sweep_entry;

/* Sweeps the entries from `first` > 0 up to `end`. `lanes` is aligned, and has AG_SWEEP_LANES
 * numbers for each position. The products are IEEE's, or chain's if `careful`. */
typedef void ag_sweeper(const ag_sweep_entry *entry, size_t first, size_t end, double *lanes,
                        bool careful);

typedef struct {
    ag_sweeper *forward;
    ag_sweeper *backward; /* leaves zeros from `first` on */
} ag_sweeper_table;
AG_DECLARE_PER_ISA(ag_sweeper_table, ag_sweepers)

#endif
