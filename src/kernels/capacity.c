/* The state of capacity.h. */
#include "kernels/capacity.h"

_Thread_local bool ag_prepares_for_one_thread;
