/* Opens each weights file on the standard input, which is its length and then its bytes, and prints the result. With
 * those that open, it calls all that reads weights. Each file has memory of its own, so a sanitizer sees its ends. */
#include <stdio.h>
#include <stdlib.h>

#include "pump.h"

#ifdef PUMP_N_CONTEXT
static const float context[PUMP_N_CONTEXT] = {1800.0f};
#define ROW x, context
#else
#define ROW x
#endif

static void use(const pump_model *model)
{
    static float x[PUMP_N_INPUTS], y[PUMP_N_OUTPUTS];

    (void)pump_selftest_in(model, x);
    (void)pump_selftest(model);
    (void)pump_predict(model, ROW, y);
    (void)pump_in_range(model, ROW);
#ifdef PUMP_SENSOR_FAULT
    pump_monitor monitor;
    pump_monitor_init(model, &monitor);
    for (int step = 0; step < 2; step++) (void)pump_monitor_step(model, &monitor, ROW);
#endif
#ifdef PUMP_MOST_COVERAGE
    static float low[PUMP_N_OUTPUTS], high[PUMP_N_OUTPUTS];
    (void)pump_interval(model, y, 0.9f, low, high);
#endif
#ifdef PUMP_STATE_BYTES
    static pump_state state;
    static const float target[PUMP_N_TARGETS] = {1.0f};
    pump_init(model, &state);
    (void)pump_learn(model, &state, ROW, target);
#endif
}

int main(void)
{
    uint32_t size;

    while (fread(&size, sizeof size, 1, stdin) == 1) {
        pump_model model = {0};
        void *const bytes = malloc(size);
        if (size > 0 && fread(bytes, size, 1, stdin) != 1) return 1;
        const int result = pump_open(&model, bytes, size);
        if (result != 0 && model.weights != NULL) return 2;
        use(&model);
        printf("%d\n", result);
        free(bytes);
    }
    return 0;
}
