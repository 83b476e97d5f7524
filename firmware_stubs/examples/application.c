/* Read the sensors, predict, act. Fill in the four functions marked HARDWARE; the rest can stay as it is. */
#include "pump.h"

/* HARDWARE: block until the next reading is due, on a timer or a data-ready pin. */
static void wait_for_reading(void)
{
}

/* HARDWARE: fill x in the order and the units of the training data; the top of pump.h lists them. */
static void read_sensors(float x[PUMP_N_INPUTS])
{
    static volatile float adc; /* stands in for a register */

    for (int i = 0; i < PUMP_N_INPUTS; i++)
        x[i] = adc;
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
    float x[PUMP_N_INPUTS], y[PUMP_N_OUTPUTS];

    read_sensors(x);
    const int result = pump_predict(x, y);
    if (result < 0) /* a reading was NaN or infinite */
        report_fault();
    else
        act(result, y);
}

int main(void)
{
    if (pump_selftest() != 0) { /* damaged flash, or compiler flags that change the arithmetic */
        report_fault();
        return 1;
    }
    for (;;) {
        wait_for_reading();
        step();
    }
}
