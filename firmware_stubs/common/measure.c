/* The cost of one call. Its stack is found by painting the free RAM and seeing how much of the paint is gone. */
#include "board.h"

typedef uint_fast8_t cell; /* a byte on AVR, a word on 32-bit chips */

struct cost {
    uint32_t ticks, stack;
};

static int nothing(const void *in, void *out)
{
    (void)in, (void)out;
    return 0;
}

static __attribute__((noinline, noclone)) int run(board_function *function, const void *in, void *out, struct cost *cost)
{
    volatile cell *const bottom = (volatile cell *)((board_stack_limit() + sizeof(cell) - 1) & ~(sizeof(cell) - 1));
    volatile cell *const top = (volatile cell *)board_stack_pointer();
    const cell paint = (cell)0xa5c3e1d7;
    volatile cell *at;

    for (at = bottom; at < top; at++)
        *at = paint;
    board_counter_start();
    const int result = function(in, out);
    cost->ticks = board_counter_stop();
    for (at = bottom; at < top && *at == paint; at++)
        ;
    cost->stack = at == bottom ? UINT32_MAX : (uint32_t)(top - at) * sizeof(cell);
    return result;
}

int board_measure(const char *key, board_function *function, const void *in, void *out)
{
    static struct cost costs[2]; /* of the function, and of nothing */

    if (costs[1].ticks == 0)
        run(nothing, in, out, &costs[1]);
    const int result = run(function, in, out, &costs[0]);
    board_report(key, costs, sizeof costs);
    return result;
}
