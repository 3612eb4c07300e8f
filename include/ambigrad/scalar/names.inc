/* Names the functions of the scalar AG_S, and of the one that it is built on, after their types.
 * Their slopes are evaluated only to be differentiated, so they show their cusps. */
#define AG_FN(name) AG_JOIN_(AG_S, _##name)
#define AG_INNER(name) AG_JOIN_(AG_INNER_S, _##name)
#define AG_MASK bool
#define AG_SHOWS_CUSP(size) true
#ifndef AG_DEFINE
#define AG_DEFINE AG_INLINE_
#endif
