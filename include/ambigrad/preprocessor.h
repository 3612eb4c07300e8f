/** @file
 * Tools for macros that take lists. Nothing here is for direct use.
 */
#ifndef AMBIGRAD_PREPROCESSOR_H
#define AMBIGRAD_PREPROCESSOR_H

/* Each expands its arguments first, so a macro among them may stand for several. */
#define AG_JOIN_(a, b) AG_JOIN_NOW_(a, b)
#define AG_UNPACK_(...) __VA_ARGS__
#define AG_SECOND_(...) AG_SECOND_OF_(__VA_ARGS__)
#define AG_THIRD_(...) AG_THIRD_OF_(__VA_ARGS__)
#define AG_BUT_FIRST_(...) AG_BUT_FIRST_OF_(__VA_ARGS__)

#define AG_JOIN_NOW_(a, b) a##b
#define AG_SECOND_OF_(a, b, ...) b
#define AG_THIRD_OF_(a, b, c, ...) c
#define AG_BUT_FIRST_OF_(a, ...) __VA_ARGS__

/* X(context, k, item) for each of up to 32 items, with k counting down to 1. */
#define AG_EACH_(X, context, ...) AG_EACH_FOR_COUNT_(__VA_ARGS__)(X, context, __VA_ARGS__)

/* The same as a list, for an X that starts with a comma. */
#define AG_EACH_IN_LIST_(X, context, ...) AG_BUT_FIRST_(~AG_EACH_(X, context, __VA_ARGS__))

/* clang-format off */
#define AG_EACH_FOR_COUNT_(...)                                                                    \
    AG_EACH_NAMED_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17,    \
                   16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define AG_EACH_NAMED_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y,  \
                       z, A, B, C, D, E, F, count, ...) AG_EACH_##count##_
#define AG_EACH_1_(X, c, a) X(c, 1, a)
#define AG_EACH_2_(X, c, a, ...) X(c, 2, a) AG_EACH_1_(X, c, __VA_ARGS__)
#define AG_EACH_3_(X, c, a, ...) X(c, 3, a) AG_EACH_2_(X, c, __VA_ARGS__)
#define AG_EACH_4_(X, c, a, ...) X(c, 4, a) AG_EACH_3_(X, c, __VA_ARGS__)
#define AG_EACH_5_(X, c, a, ...) X(c, 5, a) AG_EACH_4_(X, c, __VA_ARGS__)
#define AG_EACH_6_(X, c, a, ...) X(c, 6, a) AG_EACH_5_(X, c, __VA_ARGS__)
#define AG_EACH_7_(X, c, a, ...) X(c, 7, a) AG_EACH_6_(X, c, __VA_ARGS__)
#define AG_EACH_8_(X, c, a, ...) X(c, 8, a) AG_EACH_7_(X, c, __VA_ARGS__)
#define AG_EACH_9_(X, c, a, ...) X(c, 9, a) AG_EACH_8_(X, c, __VA_ARGS__)
#define AG_EACH_10_(X, c, a, ...) X(c, 10, a) AG_EACH_9_(X, c, __VA_ARGS__)
#define AG_EACH_11_(X, c, a, ...) X(c, 11, a) AG_EACH_10_(X, c, __VA_ARGS__)
#define AG_EACH_12_(X, c, a, ...) X(c, 12, a) AG_EACH_11_(X, c, __VA_ARGS__)
#define AG_EACH_13_(X, c, a, ...) X(c, 13, a) AG_EACH_12_(X, c, __VA_ARGS__)
#define AG_EACH_14_(X, c, a, ...) X(c, 14, a) AG_EACH_13_(X, c, __VA_ARGS__)
#define AG_EACH_15_(X, c, a, ...) X(c, 15, a) AG_EACH_14_(X, c, __VA_ARGS__)
#define AG_EACH_16_(X, c, a, ...) X(c, 16, a) AG_EACH_15_(X, c, __VA_ARGS__)
#define AG_EACH_17_(X, c, a, ...) X(c, 17, a) AG_EACH_16_(X, c, __VA_ARGS__)
#define AG_EACH_18_(X, c, a, ...) X(c, 18, a) AG_EACH_17_(X, c, __VA_ARGS__)
#define AG_EACH_19_(X, c, a, ...) X(c, 19, a) AG_EACH_18_(X, c, __VA_ARGS__)
#define AG_EACH_20_(X, c, a, ...) X(c, 20, a) AG_EACH_19_(X, c, __VA_ARGS__)
#define AG_EACH_21_(X, c, a, ...) X(c, 21, a) AG_EACH_20_(X, c, __VA_ARGS__)
#define AG_EACH_22_(X, c, a, ...) X(c, 22, a) AG_EACH_21_(X, c, __VA_ARGS__)
#define AG_EACH_23_(X, c, a, ...) X(c, 23, a) AG_EACH_22_(X, c, __VA_ARGS__)
#define AG_EACH_24_(X, c, a, ...) X(c, 24, a) AG_EACH_23_(X, c, __VA_ARGS__)
#define AG_EACH_25_(X, c, a, ...) X(c, 25, a) AG_EACH_24_(X, c, __VA_ARGS__)
#define AG_EACH_26_(X, c, a, ...) X(c, 26, a) AG_EACH_25_(X, c, __VA_ARGS__)
#define AG_EACH_27_(X, c, a, ...) X(c, 27, a) AG_EACH_26_(X, c, __VA_ARGS__)
#define AG_EACH_28_(X, c, a, ...) X(c, 28, a) AG_EACH_27_(X, c, __VA_ARGS__)
#define AG_EACH_29_(X, c, a, ...) X(c, 29, a) AG_EACH_28_(X, c, __VA_ARGS__)
#define AG_EACH_30_(X, c, a, ...) X(c, 30, a) AG_EACH_29_(X, c, __VA_ARGS__)
#define AG_EACH_31_(X, c, a, ...) X(c, 31, a) AG_EACH_30_(X, c, __VA_ARGS__)
#define AG_EACH_32_(X, c, a, ...) X(c, 32, a) AG_EACH_31_(X, c, __VA_ARGS__)
/* clang-format on */

#endif
