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
typedef int16_t reading; /* the sensor's counts */
#else
typedef float reading;
#endif
#ifdef PUMP_N_INT_OUTPUTS
typedef int32_t output; /* nothing here uses floating point */
#else
typedef float output;
#endif
#ifdef PUMP_WINDOW
static pump_queue queue; /* carries samples from on_sample to the main loop */

/* HARDWARE: start a timer or a data-ready interrupt that calls on_sample, at the rate of training. */
void on_sample(void);
static void start_sampling(void)
{
}

/* HARDWARE: sleep until the next interrupt. Returning at once only costs power. */
#else
/* HARDWARE: block until the next reading is due, on a timer or a data-ready pin. */
#endif
static void wait_for_reading(void)
{
}

#ifdef PUMP_N_CONTEXT
static reading context[PUMP_N_CONTEXT];

/* HARDWARE: fill context with the latest slow readings, in the order and the units that the top of pump.h lists. */
static void read_context(void)
{
    static volatile reading gauge; /* stands in for a tachometer or a thermometer */

    for (int i = 0; i < PUMP_N_CONTEXT; i++)
        context[i] = gauge;
}

#endif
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
#ifdef PUMP_N_ORDERS
    message = message + why->cause; /* -1, or the fault that pump_cause_name names */
#endif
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

#ifdef PUMP_WINDOW
/* HARDWARE: log that samples were lost, `count` times so far. No window spans a loss, so the decisions hold, but they
 * come less often. If it goes on, raise PUMP_QUEUE_SAMPLES or PUMP_HOP. */
static void report_overruns(uint32_t count)
{
    (void)count;
}

#endif
#ifdef PUMP_TRIGGER
static int32_t left = -1; /* samples of the clip that are still to come; -1 before the first of all */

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
#ifdef PUMP_N_CONTEXT
    read_context();
#endif
    const int decision = pump_monitor_step(&monitor, values);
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

#ifdef PUMP_N_CONTEXT
    read_context();
#endif
    const int result = pump_predict(values, y);
    if (result < 0) /* the readings could not be used */
        report_fault();
    else
        act(result, y);
}
#endif

#ifdef PUMP_WINDOW
/* Runs in the interrupt. A DMA callback can instead put its whole block in one call. */
void on_sample(void)
{
    reading sample[PUMP_N_CHANNELS];

    read_sensors(sample, PUMP_N_CHANNELS);
#ifdef PUMP_TRIGGER
    if (in_clip(sample) && pump_put(&queue, sample, 1) != 0)
        left = 0; /* the queue drops this clip, and the rest of it must not become the start of the next */
#else
    pump_put(&queue, sample, 1);
#endif
}

#endif
static void step(reading x[])
{
#ifdef PUMP_WINDOW
    const uint32_t overruns = queue.overruns;

    while (pump_take(&queue, x))
        decide(x);
    if (queue.overruns != overruns)
        report_overruns(queue.overruns);
#else
    read_sensors(x, PUMP_N_INPUTS);
    decide(x);
#endif
}

int main(void)
{
#ifdef PUMP_WINDOW
    reading *const x = queue.stream.x; /* the queue's own window, which saves the RAM of a second */
#else
    static reading x[PUMP_N_INPUTS];
#endif

#ifdef PUMP_COUNTS_PER_UNIT
    if (pump_selftest_i16(x) != 0) { /* damaged flash, or compiler flags that change the arithmetic */
#else
    if (pump_selftest_in(x) != 0) { /* damaged flash, or compiler flags that change the arithmetic */
#endif
        report_fault();
        return 1;
    }
#ifdef PUMP_WINDOW
    start_sampling();
#endif
    for (;;) {
        wait_for_reading();
        step(x);
    }
}
