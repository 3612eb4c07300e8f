/* The elementwise rules on integers, which wrap around, and on bools. */
#include "simple_loops.h"

#define WRAPPED(a, operator, b) (int64_t)((uint64_t)(a) operator(uint64_t)(b))

/* The least integer over -1 would trap, as a divisor of 0 does. */
static int64_t truncated_rest(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
static int64_t floored_rest(int64_t a, int64_t b) {
    int64_t rest = truncated_rest(a, b);
    return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* A double holds such integers, and no rounding takes their quotient to the next whole number. */
#define SMALL ((int64_t)1 << 50)

static inline int64_t small_rest(int64_t a, int64_t b) {
    int64_t rest = a - b * (int64_t)((double)a / (double)b);
    return rest + (b & -(int64_t)(rest < 0));
}

UNARY_LOOP(neg_i64, i64, i64, WRAPPED(0, -, x))
UNARY_LOOP(square_i64, i64, i64, WRAPPED(x, *, x))
UNARY_LOOP(abs_i64, i64, i64, x < 0 ? WRAPPED(0, -, x) : x)
UNARY_LOOP(relu_i64, i64, i64, x < 0 ? 0 : x)
UNARY_LOOP(sign_i64, i64, i64, (x > 0) - (x < 0))
UNARY_LOOP(whole_i64, i64, i64, x)
BINARY_LOOP(add_i64, i64, i64, WRAPPED(a, +, b))
BINARY_LOOP(sub_i64, i64, i64, WRAPPED(a, -, b))
BINARY_LOOP(mul_i64, i64, i64, WRAPPED(a, *, b))
BINARY_LOOP(maximum_i64, i64, i64, ag_max64(a, b))
BINARY_LOOP(minimum_i64, i64, i64, ag_min64(a, b))
BINARY_LOOP(fmod_i64, i64, i64, truncated_rest(a, b))
BINARY_LOOP(divided_rest, i64, i64, floored_rest(a, b))
BINARY_LOOP(masked_rest, i64, i64, a &(b - 1))
BINARY_LOOP(estimated_rest, i64, i64, small_rest(a, b))
BINARY_LOOP(or_byte, byte, byte, (a | b) != 0)
BINARY_LOOP(and_byte, byte, byte, (a != 0) & (b != 0))

/* Indices mostly wrap around one positive size, which vectors can do without dividing integers. */
KERNEL(remainder_i64) {
    const int64_t *a = (const int64_t *)arg[0];
    int64_t b = n && splat == 2 ? *(const int64_t *)arg[1] : 0;
    bool masks = b > 0 && !(b & (b - 1)), estimates = b > 0 && b < SMALL && !masks;
    uint64_t spread = 0;
    for (int64_t i = 0; estimates && i < n; i++) spread |= (uint64_t)a[i] + SMALL;
    (masks                             ? masked_rest
     : estimates && spread < 2 * SMALL ? estimated_rest
                                       : divided_rest)(n, arg, splat);
}

#define ROW(rule, kernel) [AG_RULE_##rule] = {kernel}

const ag_rule_kernels AG_ISA_NAME(ag_rules_i64) = {
    .unary = {ROW(neg, neg_i64), ROW(square, square_i64), ROW(abs, abs_i64), ROW(relu, relu_i64),
              ROW(sign, sign_i64), ROW(floor, whole_i64), ROW(ceil, whole_i64),
              ROW(round, whole_i64), ROW(trunc, whole_i64)},
    .binary = {ROW(add, add_i64), ROW(sub, sub_i64), ROW(mul, mul_i64), ROW(chain, mul_i64),
               ROW(maximum, maximum_i64), ROW(minimum, minimum_i64), ROW(fmod, fmod_i64),
               ROW(remainder, remainder_i64)}};

const ag_rule_kernels AG_ISA_NAME(ag_rules_bool) = {
    .binary = {ROW(add, or_byte), ROW(mul, and_byte), ROW(chain, and_byte), ROW(maximum, or_byte),
               ROW(minimum, and_byte)}};
