/* Short functions for tests that have the fixture's context. */
#ifndef TESTS_BODIES_H
#define TESTS_BODIES_H

/* Defines an ag_body as one expression in `in` and `user`. */
#define BODY(name, result)                                                                         \
    static ag_tensor *name(ag_list in, void *user) { return (void)in, (void)user, (result); }
#define FN(body) ag_function(ctx, body, NULL)

#endif
