/* The sparsity patterns of a loop whose number of steps depends on values. They hold for any
 * number: an element of the state depends on all that can reach it through some run of steps. */
#ifndef AG_CONTROL_LOOP_PATTERN_H
#define AG_CONTROL_LOOP_PATTERN_H

#include "core/op.h"

/* What such a loop (repeat.h) and its replay (replay.c) expand into while a pattern is sought. */
void ag_while_on_sets(const ag_step *step, ag_tensor **out);
void ag_replay_on_sets(const ag_step *step, ag_tensor **out);

#endif
