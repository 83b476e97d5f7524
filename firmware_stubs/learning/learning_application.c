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

/* HARDWARE: wait for the next reading, and fill x in the order and the units of the training data. */
static void read_sensors(float x[PUMP_N_INPUTS])
{
    static volatile float adc; /* stands in for a register */

    for (int i = 0; i < PUMP_N_INPUTS; i++)
        x[i] = adc;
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
    static float x[PUMP_N_INPUTS], target[PUMP_N_TARGETS];
    static float y[PUMP_N_TARGETS > PUMP_N_OUTPUTS ? PUMP_N_TARGETS : PUMP_N_OUTPUTS];
    uint32_t unsaved = 0;

    slots_load(&state);
    for (;;) {
        read_sensors(x);
        act(pump_predict_with(&state, x, y), y);
        if (read_answer(target) && pump_learn(&state, x, target) == 0 && ++unsaved == ROWS_BETWEEN_SAVES) {
            unsaved = 0;
            if (slots_save(&state) != 0)
                act(-1, y);
        }
    }
}
