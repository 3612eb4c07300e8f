#ifndef AG_PLAN_PRODUCTS_H
#define AG_PLAN_PRODUCTS_H

#include "plan/graph.h"

/* Records a matrix product as cheaper ops, or returns NULL. `in` are the views of its inputs. */
ag_tensor *ag_simpler_product(const ag_step *step, const ag_ref *const *in);

#endif
