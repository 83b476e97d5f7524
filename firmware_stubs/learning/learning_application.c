/* Predict, learn when the right answer is known, and keep what was learned. Fill in the functions marked HARDWARE. */
#include "two_slots.h"

#define ROWS_BETWEEN_SAVES 10000u

/* HARDWARE: two areas of SLOT_BYTES that are mapped into memory and can be erased separately. */
const uint8_t *slot_address(int slot)
{
    static const uint8_t blank[SLOT_BYTES] = {0}; /* stands in for flash */

    (void)slot;
    return blank;
}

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

/* HARDWARE: wait for the next reading, and fill values in the order and the units that the top of pump.h lists. */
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

/* HARDWARE: if the right answer for this reading is known, fill target and return 1. For a classifier it is 1 at the
 * class and 0 elsewhere. A detector needs no target: return 1 while the machine is known to be healthy. */
static int read_answer(float target[PUMP_N_TARGETS])
{
    static volatile int button; /* stands in for a register */

    for (int k = 0; k < PUMP_N_TARGETS; k++)
        target[k] = k == button - 1;
    return button != 0;
}

/* HARDWARE: drive a relay or send a message. A negative result means a bad reading, or a save that failed. */
static void act(int result, const float y[])
{
    static volatile float actuator; /* stands in for a register */

    actuator = actuator + (result < 0 ? 0.0f : y[0]);
}

int main(void)
{
    static pump_state state;
#ifdef PUMP_WINDOW
    static pump_stream stream;
    static float sample[PUMP_N_CHANNELS], target[PUMP_N_TARGETS];
    const float *const x = stream.x;
#else
    static float x[PUMP_N_INPUTS], target[PUMP_N_TARGETS];
#endif
    static float y[PUMP_N_TARGETS > PUMP_N_OUTPUTS ? PUMP_N_TARGETS : PUMP_N_OUTPUTS];
    uint32_t unsaved = 0;

    slots_load(&state);
    for (;;) {
#ifdef PUMP_WINDOW
        read_sensors(sample, PUMP_N_CHANNELS);
        if (!pump_push(&stream, sample))
            continue; /* no new window yet */
#else
        read_sensors(x, PUMP_N_INPUTS);
#endif
        act(pump_predict_with(&state, x, y), y);
        if (read_answer(target) && pump_learn(&state, x, target) == 0 && ++unsaved == ROWS_BETWEEN_SAVES) {
            unsaved = 0;
            if (slots_save(&state) != 0)
                act(-1, y);
        }
    }
}
