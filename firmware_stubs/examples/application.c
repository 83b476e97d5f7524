/* Read the sensors, decide, act. Fill in the functions marked HARDWARE; the rest can stay as it is. */
#include "pump.h"

#ifdef PUMP_GAIN_UNKNOWN
/* The training files did not show the sensor's gain, and counts at another gain give confident wrong answers. Train
 * again with --counts-per-unit. Or make read_sensors convert to the counts that the top of pump.h gives, and say so by
 * defining PUMP_COUNTS_CONVERTED here. */
#ifndef PUMP_COUNTS_CONVERTED
#error "The gain is not known. Train with --counts-per-unit, or convert the counts and define PUMP_COUNTS_CONVERTED."
#endif

#endif
#ifdef PUMP_COUNTS_PER_UNIT
typedef int16_t reading; /* the sensor's counts: nothing here uses floating point */
typedef int32_t output;
static pump_stream_i16 stream; /* collects one window */

/* HARDWARE: block until the next sample is due, at the rate of training. If a prediction outlasts a sample, let a
 * FIFO, DMA or an interrupt queue those that come meanwhile. After losing any, call pump_stream_reset_i16(&stream). */
#else
typedef float reading;
typedef float output;
#ifdef PUMP_WINDOW
static pump_stream stream; /* collects one window */

/* HARDWARE: block until the next sample is due, at the rate of training. If a prediction outlasts a sample, let a
 * FIFO, DMA or an interrupt queue those that come meanwhile. After losing any, call pump_stream_reset(&stream). */
#else
static reading x[PUMP_N_INPUTS];

/* HARDWARE: block until the next reading is due, on a timer or a data-ready pin. */
#endif
#endif
static void wait_for_reading(void)
{
}

/* HARDWARE: fill values in the order and the units that the top of pump.h lists. */
static void read_sensors(reading values[], int count)
{
    static volatile reading adc; /* stands in for a register */

#ifdef PUMP_FULL_SCALE
    /* Training read WAV counts as fractions of full scale, so signed counts must be divided in the same way. */
    for (int i = 0; i < count; i++)
        values[i] = adc / PUMP_FULL_SCALE;
#else
    for (int i = 0; i < count; i++)
        values[i] = adc;
#endif
}

#ifdef PUMP_SENSOR_FAULT
/* HARDWARE: drive a relay or send a message. decision is the steady class index or PUMP_UNKNOWN; or for a detector,
 * 1 while the alarm is raised. */
static void act(int decision)
{
    static volatile int actuator; /* stands in for a register */

    actuator = actuator + decision;
}

/* HARDWARE: log or send what the monitor saw. decision is as for act, or PUMP_STOPPED, PUMP_SENSOR_FAULT or
 * PUMP_BAD_INPUT. why->severity is the number to plot as a trend, and why->channel names a faulty sensor. */
static void report_state(int decision, const pump_why *why)
{
    static volatile int32_t message; /* stands in for a radio */

    message = message + decision + why->level + why->severity + why->feature + why->channel;
}
#else
/* HARDWARE: drive a relay or send a message. result is the class index, or 1 for an anomaly; y holds the outputs. */
static void act(int result, const output y[PUMP_N_OUTPUTS])
{
    static volatile output actuator; /* stands in for a register */

    actuator = actuator + y[0] + (output)result;
}
#endif

/* HARDWARE: go to a safe state. */
static void report_fault(void)
{
}

#ifdef PUMP_TRIGGER
/* Whether a clip is being collected. One starts when a channel leaves its rest level by more than its trigger, and
 * lasts a window. Set the triggers above your noise, and record the training clips with the same ones. */
static int in_clip(const reading sample[])
{
#ifdef PUMP_COUNTS_PER_UNIT
    static const output trigger[PUMP_N_CHANNELS] = PUMP_TRIGGER_I16;
#else
    static const output trigger[PUMP_N_CHANNELS] = PUMP_TRIGGER;
#endif
    static output rest[PUMP_N_CHANNELS]; /* 64 times a slow average */
    static int32_t left = -1;            /* samples of the clip; -1 before the first of all */

    for (int i = 0; i < PUMP_N_CHANNELS && left <= 0; i++) {
        if (left < 0)
            rest[i] = (output)sample[i] * 64;
        const output away = sample[i] - rest[i] / 64;
        rest[i] += away;
        if (away > trigger[i] || away < -trigger[i])
            left = PUMP_WINDOW;
    }
    const int collecting = left > 0;
    left = collecting ? left - 1 : 0;
    return collecting;
}

#endif
#ifdef PUMP_SENSOR_FAULT
static void decide(const reading values[])
{
    static pump_monitor monitor; /* the evidence so far; after a repair, call pump_monitor_init */
    pump_why why;

#ifdef PUMP_TRIGGER
    pump_monitor_init(&monitor); /* each clip is an event of its own */
#endif
#ifdef PUMP_COUNTS_PER_UNIT
    const int decision = pump_monitor_step_i16(&monitor, values);
#else
    const int decision = pump_monitor_step(&monitor, values);
#endif
    pump_monitor_why(&monitor, &why);
    report_state(decision, &why);
    if (decision == PUMP_STOPPED) /* a stop is no fault, and leaves the last decision in force */
        return;
    if (decision == PUMP_BAD_INPUT || why.channel >= 0)
        report_fault();
    if (decision != PUMP_BAD_INPUT && decision != PUMP_SENSOR_FAULT) /* an alarm is raised even if a sensor is faulty */
        act(decision);
}
#else
static void decide(const reading values[])
{
    output y[PUMP_N_OUTPUTS];

#ifdef PUMP_COUNTS_PER_UNIT
    const int result = pump_predict_i16(values, y);
#else
    const int result = pump_predict(values, y);
#endif
    if (result < 0) /* the readings could not be used */
        report_fault();
    else
        act(result, y);
}
#endif

static void step(void)
{
#ifdef PUMP_WINDOW
    reading sample[PUMP_N_CHANNELS];

    read_sensors(sample, PUMP_N_CHANNELS);
#ifdef PUMP_TRIGGER
    if (!in_clip(sample))
        return;
#endif
#ifdef PUMP_COUNTS_PER_UNIT
    if (pump_push_i16(&stream, sample)) /* a new window is ready */
#else
    if (pump_push(&stream, sample)) /* a new window is ready */
#endif
        decide(stream.x);
#else
    read_sensors(x, PUMP_N_INPUTS);
    decide(x);
#endif
}

int main(void)
{
#ifdef PUMP_COUNTS_PER_UNIT
    const int failed = pump_selftest_i16(stream.x);
#else
#ifdef PUMP_WINDOW
    const int failed = pump_selftest_in(stream.x);
#else
    const int failed = pump_selftest_in(x);
#endif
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
