/* Overlaps the work on several vectors of a loop.
 *
 * A root, a quotient or an exponential is a long chain of instructions that wait for each other.
 * A processor can hold only some dozens of waiting instructions, so it does not reach the next
 * vector's chain by itself. Here a body is copied for several vectors, and a simple model of a
 * processor orders the copies: it takes the oldest instruction that need not wait, as long as
 * not too many values are live. */
#include "backend/native/machine_code.h"

/* Times are in quarters of a cycle. */
enum { CYCLE = 4, ISSUE = 1 };

/* A processor hides a shorter chain than this by itself. */
#define SHORTEST_CHAIN (32 * CYCLE)
/* Of all copies together, so that they stay in the processor's cache of decoded instructions. */
#define MOST_INSTRUCTIONS 1200
/* Keeps the search linear. */
#define MOST_CANDIDATES 24
/* More than there are registers, since a spill costs less than a wait: measured with 16 and 32. */
#define MOST_LIVE 44
#define NONE (-1)

typedef struct {
    int32_t ready;   /* the time at which its value is known */
    int32_t uses;    /* that are not placed yet */
    int32_t renamed; /* NONE until it is placed */
} node;

/* Node n is instruction n % count, for vector n / count. */
typedef struct {
    ag_assembler *a;
    const ag_machine_instruction *body;
    int32_t count, nodes;
    bool speculative;
    node *node;
    int32_t *next;  /* links the unplaced nodes in their order, from next[nodes] on */
    int32_t *chain; /* for each instruction, the time from its start to the end of the body */
    int32_t now, divider_free, live;
    ag_machine_code *ordered;
} scheduler;

static bool divides(const ag_machine_instruction *in) {
    return in->role == AG_COMPUTE_REGISTER &&
           (in->op == AG_MACHINE_DIV || in->op == AG_MACHINE_SQRT);
}

static int32_t latency(const ag_machine_instruction *in) {
    if (in->role != AG_COMPUTE_REGISTER) return 0;
    switch (in->op) {
    case AG_MACHINE_SQRT: return 20 * CYCLE;
    case AG_MACHINE_DIV: return 13 * CYCLE;
    case AG_MACHINE_MUL: return 3 * CYCLE;
    case AG_MACHINE_EQ:
    case AG_MACHINE_NE:
    case AG_MACHINE_LT:
    case AG_MACHINE_LE: return 5 * CYCLE;
    default: return in->op >= AG_MACHINE_FMADD ? 4 * CYCLE : 2 * CYCLE;
    }
}

static const ag_machine_instruction *instruction_of(const scheduler *s, int32_t n) {
    return &s->body[n % s->count];
}

/* All vectors share the memory that the loop does not walk through. */
static int32_t operand_of(const scheduler *s, int32_t n, int k) {
    int32_t x = instruction_of(s, n)->operand[k];
    bool shared = s->body[x].role == AG_NAME_MEMORY && !s->body[x].memory.indexed;
    return shared ? x : n - n % s->count + x;
}

/* The time at which a node can start, or INT32_MAX. `*frees` tells whether it frees a register. */
static int32_t start_of(const scheduler *s, int32_t n, bool *frees) {
    const ag_machine_instruction *in = instruction_of(s, n);
    int32_t start = divides(in) ? s->divider_free : 0;
    *frees = false;
    for (int k = 0; k < in->operands; k++) {
        if (s->body[in->operand[k]].role == AG_NAME_MEMORY) continue;
        const node *x = &s->node[operand_of(s, n, k)];
        if (x->renamed == NONE) return INT32_MAX;
        start = (int32_t)ag_max64(start, x->ready);
        *frees |= x->uses == 1;
    }
    return start;
}

/* A jump leaves with all earlier vectors done, and with nothing of its own or a later one stored.
 */
static bool keeps_its_turn(const scheduler *s, const ag_machine_instruction *in) {
    return in->role != AG_COMPUTE_REGISTER && !(s->speculative && in->role == AG_STORE_REGISTER);
}

/* The link that leads to the node to place next. */
static int32_t *choose(scheduler *s) {
    int32_t *first = &s->next[s->nodes], *best = first, best_start = INT32_MAX;
    int candidates = 0;
    for (int32_t *link = first;
         *link != NONE && candidates < MOST_CANDIDATES && best_start > s->now;
         link = &s->next[*link]) {
        bool frees;
        int32_t start = start_of(s, *link, &frees);
        if (start == INT32_MAX) continue;
        candidates++;
        /* A later vector spends registers only on the start of a long chain. */
        bool is_worth_register =
            s->live < MOST_LIVE &&
            (*link / s->count == *first / s->count || s->chain[*link % s->count] >= SHORTEST_CHAIN);
        bool may_go = link == first || (!keeps_its_turn(s, instruction_of(s, *link)) &&
                                        (frees || is_worth_register));
        if (may_go && start < best_start) best = link, best_start = start;
    }
    s->now = (int32_t)ag_max64(s->now, best_start);
    return best;
}

static void append(scheduler *s, int32_t n, ag_machine_instruction in) {
    if (in.memory.indexed) in.memory.offset += n / s->count * s->a->target->vector_bytes;
    s->node[n].renamed = s->ordered->count;
    s->ordered->at[s->ordered->count++] = in;
}

static void place(scheduler *s, int32_t n) {
    ag_machine_instruction in = *instruction_of(s, n);
    for (int k = 0; k < in.operands; k++) {
        int32_t x = operand_of(s, n, k);
        if (s->node[x].renamed == NONE) append(s, x, *instruction_of(s, x));
        s->live -= !--s->node[x].uses && instruction_of(s, x)->role != AG_NAME_MEMORY;
        in.operand[k] = s->node[x].renamed;
    }
    append(s, n, in);
    s->live += s->node[n].uses > 0;
    s->node[n].ready = s->now + latency(&in);
    if (divides(&in)) s->divider_free = s->now + latency(&in) * 2 / 5;
    s->now += ISSUE;
}

static int32_t measure_chains(scheduler *s) {
    int32_t longest = 0;
    for (int32_t v = s->count - 1; v >= 0; v--) {
        const ag_machine_instruction *in = &s->body[v];
        longest = (int32_t)ag_max64(longest, s->chain[v] += latency(in));
        for (int k = 0; k < in->operands; k++)
            s->chain[in->operand[k]] = (int32_t)ag_max64(s->chain[in->operand[k]], s->chain[v]);
    }
    return longest;
}

int ag_overlap_vectors(ag_assembler *a, const ag_kernel_source *source, const ag_machine_code *body,
                       ag_machine_code *ordered) {
    int vectors = (int)ag_min64(source->overlaps, MOST_INSTRUCTIONS / body->count);
    while (vectors & (vectors - 1)) vectors--;
    if (!vectors) return 0;
    int32_t nodes = vectors * body->count;
    scheduler s = {a,
                   body->at,
                   body->count,
                   nodes,
                   source->program->speculative,
                   ag_allocate(a->scratch, nodes, sizeof *s.node),
                   ag_allocate(a->scratch, nodes + 1, sizeof *s.next),
                   ag_allocate_zeroed(a->scratch, body->count, sizeof *s.chain),

                   .ordered = ordered};
    *ordered = (ag_machine_code){.at = ag_allocate(a->scratch, nodes, sizeof *ordered->at)};
    a->failed = a->failed || !s.node || !s.next || !s.chain || !ordered->at;
    if (a->failed || measure_chains(&s) < SHORTEST_CHAIN) return 0;
    int32_t *link = &s.next[nodes];
    for (int32_t n = 0; n < nodes; n++) {
        const ag_machine_instruction *in = instruction_of(&s, n);
        s.node[n] = (node){.renamed = NONE};
        for (int k = 0; k < in->operands; k++) s.node[operand_of(&s, n, k)].uses++;
        if (in->role != AG_NAME_MEMORY) *link = n, link = &s.next[n];
    }
    for (*link = NONE; s.next[nodes] != NONE; *link = s.next[*link])
        place(&s, *(link = choose(&s)));
    return vectors;
}
