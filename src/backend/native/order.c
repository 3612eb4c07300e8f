/* Orders straight code so that few values are live at once.
 *
 * An unrolled program comes tensor by tensor, with all the elements of each alive together. Going
 * depth first from each store finishes one chain before it starts the next. Beside that, an
 * instruction goes as soon as it can if it is the last to need an operand, since that frees a
 * register. */
#include "backend/native/machine_code.h"

typedef struct {
    int32_t first_user, users; /* in the list of users */
    int32_t unplaced_users, unplaced_operands;
    int32_t height;   /* of the longest chain that leads to it */
    ag_value renamed; /* AG_NO_VALUE until it is placed */
} node;

typedef struct {
    const ag_instruction *code;
    ag_instruction *ordered;
    int32_t placed;
    node *node;
    ag_value *user, *path, *urgent;
    int32_t urgents;
} scheduler;

static int operands_of(const scheduler *s, ag_value v) { return ag_info_of(&s->code[v])->operands; }

/* A constant or a load takes no register until it is used. */
static bool frees_register(const scheduler *s, ag_value v) {
    for (int k = 0; k < operands_of(s, v); k++) {
        ag_value x = s->code[v].operand[k];
        if (operands_of(s, x) && s->node[x].unplaced_users == 1) return true;
    }
    return s->code[v].opcode == AG_OP_STORE;
}

static void note_urgent_users(scheduler *s, ag_value v) {
    const node *own = &s->node[v];
    for (const ag_value *user = s->user + own->first_user + own->users;
         user-- > s->user + own->first_user;) {
        node *next = &s->node[*user];
        if (next->renamed != AG_NO_VALUE || next->unplaced_operands || !frees_register(s, *user))
            continue;
        next->unplaced_operands = -1; /* so that it is listed once */
        s->urgent[s->urgents++] = *user;
    }
}

static void place(scheduler *s, ag_value v) {
    node *own = &s->node[v];
    ag_instruction *copy = &s->ordered[own->renamed = s->placed++];
    *copy = s->code[v];
    for (int k = 0; k < operands_of(s, v); k++) {
        ag_value x = copy->operand[k];
        copy->operand[k] = s->node[x].renamed;
        if (--s->node[x].unplaced_users == 1) note_urgent_users(s, x);
    }
    for (int32_t k = 0; k < own->users; k++)
        s->node[s->user[own->first_user + k]].unplaced_operands--;
    if (operands_of(s, v)) note_urgent_users(s, v);
}

static void place_with_operands(scheduler *s, ag_value root) {
    int32_t depth = 0;
    for (s->path[depth++] = root; depth;) {
        ag_value v = s->path[depth - 1], next = AG_NO_VALUE;
        for (int k = 0; k < operands_of(s, v); k++) {
            ag_value x = s->code[v].operand[k];
            if (s->node[x].renamed == AG_NO_VALUE &&
                (next == AG_NO_VALUE || s->node[x].height > s->node[next].height))
                next = x;
        }
        if (next != AG_NO_VALUE) {
            s->path[depth++] = next;
            continue;
        }
        if (s->node[v].renamed == AG_NO_VALUE) place(s, v);
        while (s->urgents) place(s, s->urgent[--s->urgents]);
        depth--;
    }
}

static void list_users(scheduler *s, int32_t count) {
    for (ag_value v = 0; v < count; v++) {
        node *own = &s->node[v];
        *own = (node){.unplaced_operands = operands_of(s, v), .renamed = AG_NO_VALUE};
        for (int k = 0; k < operands_of(s, v); k++) {
            node *x = &s->node[s->code[v].operand[k]];
            x->unplaced_users++;
            own->height = (int32_t)ag_max64(own->height, x->height + 1);
        }
    }
    for (ag_value v = 1; v < count; v++)
        s->node[v].first_user = s->node[v - 1].first_user + s->node[v - 1].unplaced_users;
    for (ag_value v = 0; v < count; v++)
        for (int k = 0; k < operands_of(s, v); k++) {
            node *x = &s->node[s->code[v].operand[k]];
            s->user[x->first_user + x->users++] = v;
        }
}

bool ag_order_for_registers(ag_program *p, ag_bump_allocator memory) {
    int32_t count = p->code.count;
    scheduler s = {ag_allocate_copy(memory, p->code.at, sizeof *p->code.at * (size_t)count),
                   p->code.at, .node = ag_allocate(memory, count, sizeof *s.node),
                   .user = ag_allocate(memory, count, 5 * sizeof *s.user)};
    if (!s.code || !s.node || !s.user) return false;
    s.path = s.user + 3L * count;
    s.urgent = s.path + count;
    list_users(&s, count);
    for (ag_value v = 0; v < count; v++)
        if (!operands_of(&s, v)) place(&s, v);
    for (ag_value v = 0; v < count; v++)
        if (!s.node[v].users) place_with_operands(&s, v);
    return true;
}
