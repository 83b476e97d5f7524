/* A Linux process on 32-bit or 64-bit Arm. qemu-user has no instruction counter. */
#include "board.h"

#include <stdio.h>

enum { STACK_WATCHED = 256 * 1024 };

void board_print(const char *text)
{
    fputs(text, stdout);
}

void board_counter_start(void)
{
}

uint32_t board_counter_stop(void)
{
    return 1;
}

void board_spin(uint32_t turns)
{
    (void)turns;
}

uintptr_t board_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %0, sp" : "=r"(pointer));
    return pointer;
}

uintptr_t board_stack_limit(void)
{
    return board_stack_pointer() - STACK_WATCHED;
}
