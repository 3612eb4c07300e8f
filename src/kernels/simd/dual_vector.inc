/* A dual over vectors, which is complex if the kernels around it are. */
#define AG_MASK MASK
#ifdef HOLOMORPHIC
#define AG_HOLOMORPHIC
#endif
#include <ambigrad/scalar/dual.inc>
