/* A user's project on QEMU's micro:bit, which serves `edgeelm verify` over the nRF51's UART. An interrupt that takes a
 * varying time makes the counts jitter, and the counter starts just short of wrapping. */
#include "board.h"
#include "m.h"
#include "m_verify.h"

#define UART(offset) (*(volatile uint32_t *)(0x40002000 + (offset)))
#define TIMER(offset) (*(volatile uint32_t *)(0x40008000 + (offset)))
enum { STARTRX = 0x000, STARTTX = 0x008, RXDRDY = 0x108, TXDRDY = 0x11c, ENABLE = 0x500, RXD = 0x518, TXD = 0x51c };
enum { CAPTURE0 = 0x040, CC0 = 0x540 };

static int read_byte(void)
{
    while (!UART(RXDRDY))
        ;
    UART(RXDRDY) = 0;
    return (int)UART(RXD);
}

static void write_byte(uint8_t byte)
{
    UART(TXDRDY) = 0;
    UART(TXD) = byte;
    while (!UART(TXDRDY))
        ;
}

static uint32_t read_cycles(void)
{
    TIMER(CAPTURE0) = 1;
    return TIMER(CC0) - 1000000u;
}

void SysTick_Handler(void)
{
    static uint32_t noise = 1;

    noise = noise * 1664525u + 1013904223u;
    board_spin(1 + (noise >> 24));
}

int main(void)
{
    static m_verify_input x[M_VERIFY_LENGTH];
    volatile uint32_t *const systick = (volatile uint32_t *)0xe000e010;
    const m_port port = {read_byte, write_byte, read_cycles, 16000000u, (void *)board_stack_limit()};

    UART(ENABLE) = 4;
    UART(STARTRX) = UART(STARTTX) = 1;
    board_counter_start();
    systick[1] = 30011;
    systick[0] = 7;
    for (const char *banner = "predict-o-matic 2.0 starting\r\n\xff\xfe"; *banner; banner++)
        write_byte((uint8_t)*banner);
#ifdef M_NO_WEIGHTS
    extern const uint32_t weights[];
    static m_model model;
    if (m_open(&model, weights, M_WEIGHTS_BYTES) != 0)
        return 1;
    for (;;)
        m_verify(&model, &port, x);
#else
    for (;;)
        m_verify(&port, x);
#endif
}
