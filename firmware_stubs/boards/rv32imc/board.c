/* QEMU's virt machine. picolibc supplies the start-up code. */
#include "board.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define TEST_FINISHER (*(volatile uint32_t *)0x00100000)
/* Naming Zicsr in -march would make GCC 12 miss the RV32 libraries. */
#define WITH_CSR(instruction) ".option push\n.option arch, +zicsr\n" instruction "\n.option pop"

extern uint8_t __heap_start[];
static uint64_t started;

void board_print(const char *text)
{
    while (*text)
        UART_DATA = (uint8_t)*text++;
}

void _exit(int status)
{
    for (;;)
        TEST_FINISHER = status == 0 ? 0x5555 : 0x13333;
}

__attribute__((aligned(4))) static void trap(void)
{
    board_print("\ntrap\n");
    _exit(1);
}

__attribute__((constructor)) static void catch_traps(void)
{
    __asm__ volatile(WITH_CSR("csrw mtvec, %0") : : "r"(trap));
}

static inline uint64_t instructions_retired(void)
{
    uint32_t high, low, high_again;
    do
        __asm__ volatile(WITH_CSR("csrr %0, minstreth\n csrr %1, minstret\n csrr %2, minstreth")
                         : "=r"(high), "=r"(low), "=r"(high_again));
    while (high != high_again);
    return (uint64_t)high << 32 | low;
}

void board_counter_start(void)
{
    started = instructions_retired();
}

uint32_t board_counter_stop(void)
{
    const uint64_t count = instructions_retired() - started;
    return count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
}

void board_spin(uint32_t turns)
{
    __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns));
}

__attribute__((naked)) uintptr_t board_stack_pointer(void)
{
    __asm__("mv a0, sp\n ret");
}

uintptr_t board_stack_limit(void)
{
    return (uintptr_t)__heap_start;
}
