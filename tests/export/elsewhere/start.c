/* Starts a bare Cortex-M7, and ends the emulator with the verdict of main. */
#include <stdint.h>

int main(void);

static void stop(int failed) {
    enum { SYS_EXIT = 0x18, RUN_TIME_ERROR = 0x20023, APPLICATION_EXIT = 0x20026 };
    register uint32_t call __asm__("r0") = SYS_EXIT;
    register uint32_t reason __asm__("r1") = failed ? RUN_TIME_ERROR : APPLICATION_EXIT;
    __asm__ volatile("bkpt 0xab" : : "r"(call), "r"(reason));
}

static void fault(void) { stop(1); }

void reset(void) {
    /* CPACR: the floating-point unit is off until it is given access. */
    *(volatile uint32_t *)0xE000ED88 |= 0xFU << 20;
    __asm__ volatile("dsb; isb");
    stop(main());
}

/* The top of the stack, and the handlers of a reset, of an NMI and of a hard fault. */
__attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset, fault, fault};
