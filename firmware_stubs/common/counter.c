/* Measures two loops of known length, so that a counter that is off is never believed. */
#include "board.h"

#ifndef EXTRA_TURNS
#define EXTRA_TURNS 100000
#endif

static int spin(const void *turns, void *unused)
{
    (void)unused;
    board_spin(*(const uint32_t *)turns);
    return 0;
}

int main(void)
{
    uint32_t turns = 1;

    board_measure("spin", spin, &turns, NULL);
    turns += EXTRA_TURNS;
    board_measure("spin", spin, &turns, NULL);
    board_report_int("extra_turns", EXTRA_TURNS);
    return 0;
}
