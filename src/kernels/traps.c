/* The rare case of traps.h, in which the user has enabled a trap. */
#include "kernels/traps.h"

AG_THREAD_LOCAL_ ag_thread_state ag_this_thread;

void ag_mask_traps(void) {
    feholdexcept(&ag_this_thread.users);
    ag_this_thread.masked = true;
}

/* This also drops the flags that the library raised, on which the x87 unit would trap later. */
void ag_restore_traps(void) {
    fesetenv(&ag_this_thread.users);
    ag_this_thread.masked = false;
}
