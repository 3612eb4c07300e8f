/* Mosaics: tensors made of blocks, which a loop reads with no copy of them.
 *
 * Take x of shape [100, 200], shifted to the right with zeros coming in. Element i of that, counted
 * flat, is element i - 1 of x, except in column 0. So a loop loads x at an offset, as an AG_PIECES,
 * and clears that column with a mask, which repeats after each row. The loop stays flat, however
 * short or odd its rows are. */
#ifndef AG_PLAN_REWRITE_MOSAIC_H
#define AG_PLAN_REWRITE_MOSAIC_H

#include "plan/rewrite/blocks.h"

/* Whether the plan has masks for tensors of this type. They take machine code. */
bool ag_can_mask(const ag_graph *graph, ag_type type);

/* All of a block's buffer, if that is a tensor of this type which has the block in the same box.
 * Otherwise NULL. */
const ag_ref *ag_whole_around(ag_graph *graph, const ag_block *block, ag_type type);

/* Whether a block is a box of an elementwise result of this type, and goes to that same box. A
 * mosaic of it joins the loop that computes it. */
bool ag_is_computed_in_place(ag_graph *graph, const ag_block *block, ag_type type);

/* Whether a mosaic would repeat the op that gives a block, and so spare its result the memory. */
bool ag_is_repeated_at_shifts(const ag_graph *graph, const ag_block *block, ag_type type);

/* Adds a mosaic. A block hides those before it, but none meets a bulk that does not fill the whole.
 * What no block covers may be anything. NULL after an error. */
const ag_ref *ag_graph_mosaic(ag_graph *graph, const ag_block *block, int count, ag_type type);

/* Lists blocks of zeros that fill `type` around a box, two for each axis at most, and returns their
 * number. */
int ag_zeros_around(ag_graph *graph, const ag_box *box, ag_type type, ag_block *block);

#endif
