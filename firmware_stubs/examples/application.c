/* Read the sensors, decide, act. Fill in the functions marked HARDWARE; the rest can stay as it is. */
#include "pump.h"

#include "shared/reading.h"
#ifdef PUMP_N_INT_OUTPUTS
typedef int32_t output; /* nothing here uses floating point */
#else
typedef float output;
#endif
#include "shared/sampling.h"

#ifdef PUMP_SENSOR_FAULT
#include "shared/decisions.h"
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
