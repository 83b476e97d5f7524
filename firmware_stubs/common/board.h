/* What a test program may ask of the board that it runs on. It ends by returning 0 from main. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Constant tables: declare them BOARD_FLASH and copy them out with board_read, so that on AVR they take no RAM. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define BOARD_FLASH PROGMEM
#define board_read memcpy_P
#else
#define BOARD_FLASH
#define board_read memcpy
#endif

/* Prints "key hex": the bytes at data, for Reports.array(key, dtype) in Python. */
void board_report(const char *key, const void *data, size_t size);
void board_report_int(const char *key, int32_t value);

/* Returns function(in, out), and reports under key what it cost beyond an empty function: instructions or cycles, and
 * bytes of stack. Python reads them with Run.cost(key). */
typedef int board_function(const void *in, void *out);
int board_measure(const char *key, board_function *function, const void *in, void *out);

/* By its bits, which -ffast-math cannot argue with. */
static inline void board_fill_with_infinity(float x[], size_t count)
{
    const uint32_t infinity = 0x7f800000;
    for (size_t i = 0; i < count; i++)
        memcpy(&x[i], &infinity, sizeof infinity);
}

/* ---- Each board supplies these. ---- */

void board_print(const char *text);

/* The ticks between the two calls (see ticks_per_count in board.toml), or UINT32_MAX if there were more. */
void board_counter_start(void);
uint32_t board_counter_stop(void);

/* Runs a loop of loop_cost (see board.toml) instructions or cycles a turn, to check the counter. turns > 0. */
void board_spin(uint32_t turns);

/* The caller's stack pointer: the lowest address in use. And the lowest address that the stack may grow to. */
uintptr_t board_stack_pointer(void);
uintptr_t board_stack_limit(void);

#endif
