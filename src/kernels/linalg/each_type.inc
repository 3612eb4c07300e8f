/* Includes the file TEMPLATE once for each floating type, and undefines that name. The template has
 *
 *     NUMBER, REAL, DTYPE   the C type, that of its real part, and the ag_dtype
 *     IS_COMPLEX            0 or 1
 *     TYPED(name)           the name with the type appended
 *     LETTERED(a, b)        two names with LAPACK's letter for the type between them
 *
 * and ends by including forget_type.inc. */

#define NUMBER float
#define REAL float
#define DTYPE AG_F32
#define IS_COMPLEX 0
#define TYPED(name) name##_f32
#define LETTERED(prefix, name) prefix##s##name
#include TEMPLATE

#define NUMBER double
#define REAL double
#define DTYPE AG_F64
#define IS_COMPLEX 0
#define TYPED(name) name##_f64
#define LETTERED(prefix, name) prefix##d##name
#include TEMPLATE

#define NUMBER float _Complex
#define REAL float
#define DTYPE AG_C64
#define IS_COMPLEX 1
#define TYPED(name) name##_c64
#define LETTERED(prefix, name) prefix##c##name
#include TEMPLATE

#define NUMBER double _Complex
#define REAL double
#define DTYPE AG_C128
#define IS_COMPLEX 1
#define TYPED(name) name##_c128
#define LETTERED(prefix, name) prefix##z##name
#include TEMPLATE

#undef TEMPLATE
