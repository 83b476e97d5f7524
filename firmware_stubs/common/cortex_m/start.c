/* Start-up for any Cortex-M, with the console and the exit through semihosting. */
#include "board.h"

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

static void semihost(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text)
{
    semihost(SYS_WRITE0, (uintptr_t)text);
}

void reset(void)
{
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR: switch the floating-point unit on */
    __asm__ volatile("dsb\n isb");
#endif
    const uint32_t *from = data_image;
    for (volatile uint32_t *to = data_start; to < data_end;)
        *to++ = *from++;
    for (volatile uint32_t *to = bss_start; to < bss_end;)
        *to++ = 0;
    semihost(SYS_EXIT, main() == 0 ? APPLICATION_EXIT : RUN_TIME_ERROR);
}

static void fault(void)
{
    board_print("\nhard fault\n");
    semihost(SYS_EXIT, RUN_TIME_ERROR);
}

/* A program that starts SysTick defines its own. */
void SysTick_Handler(void) __attribute__((weak, alias("fault")));

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_top, {reset, fault, fault, [14] = SysTick_Handler}};

void board_spin(uint32_t turns)
{
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
}

__attribute__((naked)) uintptr_t board_stack_pointer(void)
{
    __asm__("mov r0, sp\n bx lr");
}

uintptr_t board_stack_limit(void)
{
    return (uintptr_t)bss_end;
}
