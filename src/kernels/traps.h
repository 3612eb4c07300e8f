/* Floating-point traps. Kernels compute spare lanes and both sides of a choice, so they raise
 * exceptions that no result shows. A thread therefore has its traps masked while it runs the
 * library's code, and gets its own settings back whenever it runs the user's. */
#ifndef AG_KERNELS_TRAPS_H
#define AG_KERNELS_TRAPS_H

#include <ambigrad/types.h>

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool in_library;
    bool portable; /* it exports, so that constants must not depend on the instruction set */
    bool masked;   /* the user has traps enabled, and they are masked now */
    fenv_t users;  /* while `masked`: what to go back to */
} ag_thread_state;

/* Its address also tells one thread from another. */
extern AG_THREAD_LOCAL_ ag_thread_state ag_this_thread;

/* Reading the control register is cheap and writing it is not, so it is written only if this holds.
 */
static inline bool ag_traps_may_be_enabled(void) {
#if defined(__x86_64__)
    const unsigned masks = 0x1f80;
    return (__builtin_ia32_stmxcsr() & masks) != masks;
#elif defined(__aarch64__)
    const uint64_t enables = 0x9f00;
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr & enables;
#else
    return true;
#endif
}

__attribute__((cold)) void ag_mask_traps(void);
__attribute__((cold)) void ag_restore_traps(void);

static inline void ag_enter_library(void) {
    ag_this_thread.in_library = true;
    if (ag_traps_may_be_enabled()) ag_mask_traps();
}

static inline void ag_leave_library(void) {
    ag_this_thread.in_library = false;
    if (ag_this_thread.masked) ag_restore_traps();
}

static inline bool ag_begin_user_code(void) {
    if (!ag_this_thread.in_library) return false;
    ag_leave_library();
    return true;
}

static inline void ag_end_user_code(const bool *left) {
    if (*left) ag_enter_library();
}

/* The rest of this block calls back the user's code. */
#define AG_IN_USER_CODE                                                                            \
    __attribute__((cleanup(ag_end_user_code), unused)) const bool left_library =                   \
        ag_begin_user_code()

/* Runs one statement that calls back the user's code. */
#define AG_CALL_BACK(...)                                                                          \
    do {                                                                                           \
        AG_IN_USER_CODE;                                                                           \
        __VA_ARGS__;                                                                               \
    } while (0)

#endif
