/* Learns the pump's normal from the samples on stdin, and then watches it. On a device, an interrupt puts them.
 *
 *     cc -O2 -I pump-out examples/pump/main.c -o pump
 *     cd pump-out/simulated; cat healthy/day1.csv service/{healthy/day9,cavitation/day55}.csv | ../../pump
 */
#include <stdio.h>

#include "pump.h"

#define COMMISSIONING_WINDOWS 300 /* enough to show every speed and load of your pump */

static pump_state state; /* keep it through a power loss with pump_save and pump_restore */
static pump_queue queue;

static void on_window(const float x[PUMP_N_INPUTS])
{
    static pump_monitor monitor;
    static int learned, watching, shown;

    if (!watching) {
        learned += pump_learn_normal(&state, x) >= 0;
        watching = learned >= COMMISSIONING_WINDOWS && pump_ready(&state);
        if (watching) puts("watching");
        return;
    }
    const int now = pump_monitor_step_with(&monitor, &state, x);
    if (now != shown) puts(now == 1 ? "alarm" : now == 0 ? "clear" : now == PUMP_STOPPED ? "stopped" : "sensor fault");
    shown = now;
}

int main(void)
{
    float sample[PUMP_N_CHANNELS];
    pump_init(&state);
    for (int i = 0; scanf("%f,", &sample[i]) == 1; i = (i + 1) % PUMP_N_CHANNELS) {
        if (i == PUMP_N_CHANNELS - 1) pump_put(&queue, sample, 1);
        while (pump_take(&queue, queue.stream.x)) on_window(queue.stream.x);
    }
    return 0;
}
