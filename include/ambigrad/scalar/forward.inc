/* Makes the type AG_S of duals over the scalar AG_INNER_S, with AG_LANES tangents (optional; 1).
 * Undefines all three. See AG_OWN_SCALARS in scalar.h. */
#include "names.inc"

#define AG_TELLS_ZEROS_APART
#include "dual.inc"
