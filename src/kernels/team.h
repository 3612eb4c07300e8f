/* The size of an OpenMP team. libgomp ends the process if it cannot start a thread, as under a
 * limit on processes or on address space. So it is asked only for threads that it has kept from its
 * last team, or that were just seen to start. */
#ifndef AG_KERNELS_TEAM_H
#define AG_KERNELS_TEAM_H

#include <stdbool.h>

typedef struct {
    int size;
    bool grows; /* it needs new threads, and no other team may grow until it has them */
} ag_team;

/* The team to ask for, for a loop that wants this many threads. It is smaller if they cannot start.
 * It is larger if more are kept, since libgomp would end those and start them again later.
 * Unless its size is 1, the caller must start it, and each member must call ag_join_team first. */
ag_team ag_team_for(int wanted);

void ag_join_team(ag_team team);

#endif
