#ifdef PUMP_NOT_READY
/* Learn what is normal on this machine, save it, and from then on watch the machine. Fill in what is marked HARDWARE.
 * After a reset it goes on from the saved state. To commission it again, erase both slots. */
#else
/* Decide, learn when the right answer is known, and keep what was learned. Fill in the functions marked HARDWARE. */
#endif

/* HARDWARE: define SLOT_PAGE here for your chip, as two_slots.h explains. */
#if defined(EMULATED_BOARD) && !defined(SLOT_PAGE)
#define SLOT_PAGE 32u
#endif
#include "two_slots.h"

#include "../examples/shared/reading.h"

/* Flash wears out, so choose a number of rows or windows that takes some hours. */
#define ROWS_BETWEEN_SAVES 10000u

static pump_state state;

/* HARDWARE: two areas of SLOT_BYTES that can be erased separately. two_slots.h says what these three must do. */
const uint8_t *slot_read(int slot)
{
    static const uint8_t blank[SLOT_BYTES] = {0}; /* stands in for flash */

    (void)slot;
    return blank;
}

#ifdef PUMP_WINDOW
/* If erasing flash holds interrupts up on your chip, have the first one afterwards tell the queue with pump_put_loss. */
#endif
int slot_erase(int slot)
{
    (void)slot;
    return -1;
}

int slot_write(int slot, size_t offset, const uint8_t page[SLOT_PAGE])
{
    (void)slot, (void)offset, (void)page;
    return -1;
}

#include "../examples/shared/sampling.h"

/* HARDWARE: if the right answer for this reading is known, fill target and return 1. For a classifier it is 1 at the
 * class and 0 elsewhere. A detector needs no target: return 1 while the machine is known to be healthy. */
static int read_answer(float target[PUMP_N_TARGETS])
{
    static volatile int button; /* stands in for a register */

    for (int k = 0; k < PUMP_N_TARGETS; k++)
        target[k] = k == button - 1;
    return button != 0;
}

#ifdef PUMP_NOT_READY
/* HARDWARE: return 0 while the machine is stopped or not known to be healthy, so that commissioning waits. As it
 * stands, whatever the sensors read after the first start is taken as normal. */
static int may_commission(void)
{
    return 1;
}

#ifdef PUMP_N_ORDERS
/* HARDWARE: log or send a fault that the machine already has while it is commissioned. cause is -1 for none. */
static void report_early_cause(int cause)
{
    static volatile int message; /* stands in for a radio */

    message = message + cause;
}

#endif
#endif
/* HARDWARE: go to a safe state. A reading was unusable, or a save failed. */
static void report_fault(void)
{
}

#ifdef PUMP_SENSOR_FAULT
#include "../examples/shared/decisions.h"

/* Acts on x, and returns whether it comes from a running machine and working sensors, so that it may be learned. */
static int decide(const reading x[])
{
    static pump_monitor monitor; /* the evidence so far; after a repair, call pump_monitor_init */
    pump_why why;

#ifdef PUMP_TRIGGER
    pump_monitor_init(&monitor); /* each clip is an event of its own */
#endif
    const int decision = pump_monitor_step_with(&monitor, &state, x);
    pump_monitor_why(&monitor, &why);
    report_state(decision, &why);
    if (decision == PUMP_STOPPED) /* a stop is no fault, and leaves the last decision in force */
        return 0;
    const int is_faulty = decision == PUMP_BAD_INPUT || why.channel >= 0;
    if (is_faulty)
        report_fault();
    if (decision != PUMP_BAD_INPUT && decision != PUMP_SENSOR_FAULT) /* an alarm is raised even if a sensor is faulty */
        act(decision);
    return !is_faulty;
}
#else
/* HARDWARE: drive a relay or send a message. result is the class index, or 1 for an anomaly; y holds the outputs. */
static void act(int result, const float y[])
{
    static volatile float actuator; /* stands in for a register */

    actuator = actuator + y[0] + (float)result;
}

/* Acts on x, and returns whether it could be used, so that it may be learned. */
static int decide(const reading x[])
{
    static float y[PUMP_N_TARGETS > PUMP_N_OUTPUTS ? PUMP_N_TARGETS : PUMP_N_OUTPUTS];

    const int result = pump_predict_with(&state, x, y);
    if (result < 0)
        report_fault();
    else
        act(result, y);
    return result >= 0;
}
#endif

static void step(const reading x[])
{
    static float target[PUMP_N_TARGETS];
    static uint32_t rows_since_save;
    static int has_unsaved_rows;
    int is_save_due = ++rows_since_save >= ROWS_BETWEEN_SAVES;

#ifdef PUMP_N_CONTEXT
    read_context();
#endif
#ifdef PUMP_NOT_READY
    if (!pump_ready(&state)) {
#ifdef PUMP_N_ORDERS
        report_early_cause(pump_cause(x));
#endif
        if (may_commission() && pump_learn_normal(&state, x) == 0)
            has_unsaved_rows = 1;
        if (pump_ready(&state)) /* a reset must not start commissioning again, on a machine that may be worn by then */
            is_save_due = 1;
    } else if (decide(x) && read_answer(target) && pump_learn_normal(&state, x) == 0) {
        has_unsaved_rows = 1;
    }
#else
    if (decide(x) && read_answer(target) && pump_learn(&state, x, target) == 0)
        has_unsaved_rows = 1;
#endif
    if (is_save_due && has_unsaved_rows) {
        rows_since_save = 0;
        if (slots_save(&state) == 0)
            has_unsaved_rows = 0;
        else
            report_fault();
    }
}

#ifdef PUMP_WINDOW
/* Runs in the interrupt. A DMA callback can instead put its whole block in one call. queue.overruns counts the losses. */
#ifdef PUMP_TRIGGER
/* HARDWARE: the model takes clips, so put samples only from the start of an event. Copy in_clip from application.c. */
#endif
void on_sample(void)
{
    reading sample[PUMP_N_CHANNELS];

    read_sensors(sample, PUMP_N_CHANNELS);
    pump_put(&queue, sample, 1);
}

#endif
int main(void)
{
    slots_load(&state);
#ifdef PUMP_WINDOW
    start_sampling();
#endif
    for (;;) {
        wait_for_reading();
#ifdef PUMP_WINDOW
        while (pump_take(&queue, queue.stream.x))
            step(queue.stream.x);
#else
        static reading x[PUMP_N_INPUTS];
        read_sensors(x, PUMP_N_INPUTS);
        step(x);
#endif
    }
}
