/* A timer interrupt puts BLOCK samples every PERIOD ticks, while the main loop takes windows and scores them. Channel 0
 * counts the samples, so that the test can tell which window each score should belong to. */
#include "board.h"
#include "m.h"

static m_queue queue;
static volatile int16_t n_made;
static volatile uint8_t is_done;

static void on_timer(void)
{
    int16_t block[BLOCK * M_N_CHANNELS], now = n_made;

    if (is_done)
        return;
    for (int i = 0; i < BLOCK; i++, now++) {
        block[2 * i] = now;
        block[2 * i + 1] = (int16_t)((uint16_t)now * 25173u % 2048u);
    }
    (void)m_put_i16(&queue, block, BLOCK);
    n_made = now;
    is_done = now >= N_SAMPLES;
}

#ifdef __AVR__
#include <avr/interrupt.h>

ISR(TIMER1_COMPA_vect)
{
    on_timer();
}

static void start_timer(void)
{
    OCR1A = PERIOD;
    TCCR1B = 1 << WGM12 | 1 << CS10;
    TIMSK1 = 1 << OCIE1A;
    sei();
}
#else
void SysTick_Handler(void)
{
    on_timer();
}

static void start_timer(void)
{
    volatile uint32_t *const systick = (volatile uint32_t *)0xe000e010;

    systick[1] = PERIOD;
    systick[2] = 0;
    systick[0] = 7; /* on, with its interrupt, at the processor's clock */
}
#endif

int main(void)
{
    int32_t scored[3 + M_N_INT_OUTPUTS];
    uint8_t was_done;

    start_timer();
    do {
        was_done = is_done;
        while (m_take_i16(&queue, queue.stream.x)) {
            scored[0] = queue.stream.x[0];
            scored[1] = (int32_t)queue.overruns;
            scored[2] = m_predict_i16(queue.stream.x, scored + 3);
            board_report("scored", scored, sizeof scored);
        }
    } while (!was_done);
    board_report_int("overruns", (int32_t)queue.overruns);
    return 0;
}
