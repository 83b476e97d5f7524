/* Read the sensors, predict, act. Fill in the four functions marked HARDWARE; the rest can stay as it is. */
#include "pump.h"

#ifdef PUMP_WINDOW
static pump_stream stream; /* collects one window */

/* HARDWARE: block until the next sample is due, at the rate of training. If a prediction outlasts a sample, let a
 * FIFO, DMA or an interrupt queue those that come meanwhile. After losing any, call pump_stream_reset(&stream). */
#else
static float x[PUMP_N_INPUTS];

/* HARDWARE: block until the next reading is due, on a timer or a data-ready pin. */
#endif
static void wait_for_reading(void)
{
}

/* HARDWARE: fill values in the order and the units that the top of pump.h lists. */
static void read_sensors(float values[], int count)
{
    static volatile float adc; /* stands in for a register */

#ifdef PUMP_FULL_SCALE
    /* Training read WAV counts as fractions of full scale, so signed counts must be divided in the same way. */
    for (int i = 0; i < count; i++)
        values[i] = adc / PUMP_FULL_SCALE;
#else
    for (int i = 0; i < count; i++)
        values[i] = adc;
#endif
}

/* HARDWARE: drive a relay or send a message. result is the class index, or 1 for an anomaly; y holds the outputs. */
static void act(int result, const float y[PUMP_N_OUTPUTS])
{
    static volatile float actuator; /* stands in for a register */

    actuator = actuator + y[0] + (float)result;
}

/* HARDWARE: go to a safe state. */
static void report_fault(void)
{
}

static void step(void)
{
#ifdef PUMP_WINDOW
    float sample[PUMP_N_CHANNELS], y[PUMP_N_OUTPUTS];

    read_sensors(sample, PUMP_N_CHANNELS);
    if (!pump_push(&stream, sample))
        return; /* no new window yet */
    const int result = pump_predict(stream.x, y);
#else
    float y[PUMP_N_OUTPUTS];

    read_sensors(x, PUMP_N_INPUTS);
    const int result = pump_predict(x, y);
#endif
    if (result < 0) /* a reading was NaN or infinite */
        report_fault();
    else
        act(result, y);
}

int main(void)
{
#ifdef PUMP_WINDOW
    const int failed = pump_selftest_in(stream.x);
#else
    const int failed = pump_selftest_in(x);
#endif

    if (failed) { /* damaged flash, or compiler flags that change the arithmetic */
        report_fault();
        return 1;
    }
    for (;;) {
        wait_for_reading();
        step();
    }
}
