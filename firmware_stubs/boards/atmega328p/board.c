/* avr-libc supplies the start-up code. Three spare registers reach the emulator: see emulator/simulate.c. */
#include <avr/io.h>

#include "board.h"
#include "emulator/mailbox.h"

extern uint8_t __heap_start[];

void board_print(const char *text)
{
    while (*text)
        _SFR_MEM8(CONSOLE) = (uint8_t)*text++;
}

void exit(int status)
{
    for (;;)
        _SFR_MEM8(COMMAND) = status == 0 ? SUCCEED : FAIL;
}

void board_counter_start(void)
{
    _SFR_MEM8(COMMAND) = START_COUNTING;
}

uint32_t board_counter_stop(void)
{
    union {
        uint8_t bytes[4];
        uint32_t value;
    } cycles;

    _SFR_MEM8(COMMAND) = STOP_COUNTING;
    cycles.bytes[0] = _SFR_MEM8(COUNT);
    cycles.bytes[1] = _SFR_MEM8(COUNT);
    cycles.bytes[2] = _SFR_MEM8(COUNT);
    cycles.bytes[3] = _SFR_MEM8(COUNT);
    return cycles.value;
}

void board_spin(uint32_t turns)
{
    __asm__ volatile("1: subi %A0, 1\n sbci %B0, 0\n sbci %C0, 0\n sbci %D0, 0\n brne 1b" : "+d"(turns));
}

uintptr_t board_stack_pointer(void)
{
    return SP + 3; /* SP is the first free byte, and this call pushed two */
}

uintptr_t board_stack_limit(void)
{
    return (uintptr_t)__heap_start;
}
