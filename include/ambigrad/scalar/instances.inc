/* Includes the file AG_SOURCE once for each scalar type, which AG_S then names; for ag_mapped too,
 * if AG_BRANCH_FREE is defined. Undefines both. The file must be on the include path. Its functions
 * are `static inline` and named by AG_NAME(), so those that are not used cost no code. */

/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S double
#include AG_SOURCE
#undef AG_S
#define AG_S ag_dual
#include AG_SOURCE
#undef AG_S
#define AG_S ag_jet
#include AG_SOURCE
#undef AG_S
#define AG_S ag_wide_jet
#include AG_SOURCE
#undef AG_S
#define AG_S ag_taped
#include AG_SOURCE
#undef AG_S
#define AG_S ag_dual_dual
#include AG_SOURCE
#undef AG_S
#define AG_S ag_dual_taped
#include AG_SOURCE
#undef AG_S
#define AG_S ag_taped_dual
#include AG_SOURCE
#undef AG_S
#define AG_S ag_taped_taped
#include AG_SOURCE
#undef AG_S
#define AG_S ag_traced
#include AG_SOURCE
#undef AG_S

#ifdef AG_BRANCH_FREE
#define AG_S ag_mapped
#include AG_SOURCE
#undef AG_S
#endif
/* NOLINTEND(readability-duplicate-include) */

#undef AG_SOURCE
#undef AG_BRANCH_FREE
