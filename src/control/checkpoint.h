/* Checkpoints for the library's own use: an eager scan makes one of each segment. */
#ifndef AG_CONTROL_CHECKPOINT_H
#define AG_CONTROL_CHECKPOINT_H

#include "control/higher_order.h"

/* ag_checkpoint, owned by `ctx`. Errors call it ag_scan if it is a segment of one. */
ag_fn *ag_checkpoint_in(ag_ctx *ctx, ag_fn *f, bool segment);

#endif
