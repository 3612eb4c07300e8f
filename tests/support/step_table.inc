/* Makes the table TABLE from the list ALL_OPS, whose entries are written over the step s, its
 * operands x and its results y:
 *
 *     OP(name, operands, the arguments of ag_name)
 *     SEVERAL(name, operands, results, the arguments of ag_name, which sets y)
 *     BY_HAND(name, operands, results, an expression that sets y)
 */
#define OP(name, operands, ...) BY_HAND(name, operands, 1, *y = (ag_##name)(__VA_ARGS__))
#define SEVERAL(name, operands, results, ...)                                                      \
    BY_HAND(name, operands, results, (ag_##name)(__VA_ARGS__))

#define BY_HAND(name, operands, results, ...)                                                      \
    static void run_##name(const program_step *s, ag_tensor **x, ag_tensor **y) {                  \
        (void)s;                                                                                   \
        __VA_ARGS__;                                                                               \
    }
ALL_OPS
#undef BY_HAND

#define BY_HAND(name, operands, results, ...) {#name, operands, results, run_##name},
const op_entry TABLE[] = {ALL_OPS{NULL, 0, 0, NULL}};
