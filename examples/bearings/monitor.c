/* Prints a diagnosis for each window of 16-bit samples on stdin. On a device, the ADC's interrupt calls on_sample.
 *
 *     cc -O2 -I bearings-out examples/bearings/monitor.c -o monitor
 *     tail -c +45 "bearings-out/simulated/test/ball/1710rpm.wav" | ./monitor
 */
#include <stdio.h>

#include "bearing.h"

static bearing_queue queue;
static bearing_monitor monitor;

static void on_sample(const int16_t counts[])
{
    float sample[BEARING_N_CHANNELS];
    /* The units of training: integer WAV samples are scaled to +-1. */
    for (int i = 0; i < BEARING_N_CHANNELS; i++) sample[i] = (float)counts[i] / BEARING_FULL_SCALE;
    bearing_put(&queue, sample, 1);
}

static void on_window(const float x[])
{
    const int fault = bearing_monitor_step(&monitor, x);
    if (fault >= 0) puts(bearing_label(fault));
    else puts(fault == BEARING_UNKNOWN ? "unknown" : fault == BEARING_STOPPED ? "stopped" : "sensor fault");
}

int main(void)
{
    int16_t counts[BEARING_N_CHANNELS];
    while (fread(counts, sizeof counts, 1, stdin)) {
        on_sample(counts);
        while (bearing_take(&queue, queue.stream.x)) on_window(queue.stream.x);
    }
    return 0;
}
