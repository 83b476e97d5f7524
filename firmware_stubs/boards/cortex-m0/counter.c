/* The nRF51's TIMER0, which counts up at 16 MHz. It has 32 bits where SysTick has 24. */
#include "board.h"

#define TIMER(offset) (*(volatile uint32_t *)(0x40008000 + (offset)))
enum { START = 0x000, STOP = 0x004, CLEAR = 0x00c, CAPTURE0 = 0x040, REACHED_CC1 = 0x144 };
enum { BITMODE = 0x508, PRESCALER = 0x510, CC0 = 0x540, CC1 = 0x544 };

void board_counter_start(void)
{
    TIMER(STOP) = 1;
    TIMER(BITMODE) = 3; /* 32 bits */
    TIMER(PRESCALER) = 0;
    TIMER(CC1) = 0xf0000000; /* QEMU misses a match at the very top */
    TIMER(CLEAR) = 1;
    TIMER(REACHED_CC1) = 0;
    TIMER(START) = 1;
}

uint32_t board_counter_stop(void)
{
    TIMER(CAPTURE0) = 1;
    return TIMER(REACHED_CC1) ? UINT32_MAX : TIMER(CC0);
}
