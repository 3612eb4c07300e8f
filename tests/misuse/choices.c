#include "session.h"

#include <math.h>

int between(session *s, int low, int high) {
    return low + (s->next < s->end ? *s->next++ % (high - low + 1) : 0);
}

bool chance(session *s, double probability) {
    return between(s, 0, 255) >= 256 * (1 - probability);
}

int64_t integer(session *s) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT64_MIN + 1, 1LL << 57, -(1LL << 57),
                                       1LL << 56, INT32_MAX, INT32_MIN,     1LL << 32};
    return chance(s, 0.04) ? ONE_OF(s, extremes) : between(s, -2, 3);
}

double real(session *s) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e300, -1e19, 1e-310, -0.0};
    return chance(s, 0.1) ? ONE_OF(s, extremes) : between(s, -4, 8) / 4.0;
}

int axis(session *s) {
    static const int extremes[] = {INT32_MIN, INT32_MAX, -3, 3};
    return chance(s, 0.04) ? ONE_OF(s, extremes) : between(s, -1, 1);
}

ag_dtype dtype(session *s) {
    return chance(s, 0.4) ? (ag_dtype)between(s, 0, AG_C128 + 1) : AG_F64;
}

ag_ints ints(session *s, int low, int high) {
    int64_t *at = s->ints[s->lists++ % 4];
    int count = chance(s, 0.05) ? between(s, -1, AG_MAX_RANK + 1) : between(s, 0, 2);
    for (int k = 0; k < count; k++) at[k] = chance(s, 0.05) ? integer(s) : between(s, low, high);
    return (ag_ints){chance(s, 0.01) ? NULL : at, count};
}

ag_ints shape(session *s) {
    static const int64_t square[] = {2, 2}, row[] = {4};
    return chance(s, 0.3)   ? ints(s, 0, 3)
           : chance(s, 0.4) ? (ag_ints){row, 1}
                            : (ag_ints){square, 2};
}

void *pick(session *s, int which) {
    const shelf *from = &s->shelves[which];
    if (!from->count || chance(s, 0.01)) return NULL;
    return from->item[from->count - 1 - (chance(s, 0.6) ? between(s, 0, from->count - 1) : 0)];
}

ag_tensor *tensor(session *s) { return chance(s, 0.02) ? s->stranger : pick(s, TENSORS); }

static void take_off(shelf *on, int k) {
    for (on->count--; k < on->count; k++)
        on->item[k] = on->item[k + 1], on->born[k] = on->born[k + 1];
}

void *put(session *s, int which, void *item) {
    shelf *on = &s->shelves[which];
    if (!item) return NULL;
    if (on->count == ROOM) take_off(on, between(s, 0, ROOM - 1));
    on->born[on->count] = ++s->now;
    return on->item[on->count++] = item;
}

ag_tensor *keep(session *s, ag_tensor *x) {
    if (ag_count(x) < 300 && ag_context_of(x) == s->ctx) put(s, TENSORS, x);
    return x;
}

void forget_since(session *s, int born) {
    for (shelf *on = s->shelves; on < s->shelves + SHELVES; on++)
        while (on->count && on->born[on->count - 1] >= born) on->count--;
}
