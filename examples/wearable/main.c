/* Prints the activity whenever it changes, for lines of counts on stdin. On a device, an interrupt puts them.
 *
 *     cc -O2 -I wearable-out examples/wearable/main.c -o wearable
 *     tail -qn +2 wearable-out/simulated/test/{idle,walking,running}/user7.csv | ./wearable
 */
#include <stdio.h>

#include "activity.h"

static activity_queue queue;

static void on_window(const int16_t x[ACTIVITY_N_INPUTS])
{
    static activity_monitor monitor;
    static int shown = ACTIVITY_UNKNOWN;

    const int now = activity_monitor_step_i16(&monitor, x);
    if (now != shown) puts(now >= 0 ? activity_label(now) : now == ACTIVITY_UNKNOWN ? "unknown" : "sensor fault");
    shown = now;
}

int main(void)
{
    int16_t counts[ACTIVITY_N_CHANNELS];
    for (int i = 0; scanf("%hd,", &counts[i]) == 1; i = (i + 1) % ACTIVITY_N_CHANNELS) {
        if (i == ACTIVITY_N_CHANNELS - 1) activity_put_i16(&queue, counts, 1);
        while (activity_take_i16(&queue, queue.stream.x)) on_window(queue.stream.x);
    }
    return 0;
}
