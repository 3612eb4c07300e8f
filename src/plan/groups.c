/* The order of groups, for the passes that change it after fusion. */
#include "plan/groups.h"

void ag_move_group_before(ag_group *group, ag_group *next) {
    if (group->previous) group->previous->next = group->next;
    if (group->next) group->next->previous = group->previous;
    group->previous = next->previous, group->next = next;
    if (next->previous) next->previous->next = group;
    next->previous = group;
}

ag_group *ag_list_in_order(ag_graph *graph, ag_group *any) {
    while (any->previous) any = any->previous;
    ag_graph_begin_pass(graph);
    int number = 0;
    for (ag_group *group = any; group; group = group->next) {
        group->number = number++;
        for (int i = 0; i < group->vertices; i++) ag_graph_append(graph, group->vertex[i]);
    }
    return any;
}
