/* Puts a recording through the queue in blocks of any length, and reports the features and the cause of each window.
 * recording.h has `samples`, `speeds` with one for each window, and LOSS_AT, before which a sample is lost. */
#include "board.h"
#include "m.h"
#include "recording.h"

int main(void)
{
    static m_queue queue;
    static m_monitor monitor;
    static float f[M_N_FEATURES];
    const int n_samples = (int)(sizeof samples / sizeof samples[0]) / M_N_CHANNELS;
    uint32_t noise = 1;
    int window = 0;

    for (int n = 0; n < n_samples;) {
        noise = noise * 1664525u + 1013904223u;
        const int left = (n < LOSS_AT ? LOSS_AT : n_samples) - n, wanted = 1 + (int)(noise >> 24);
        const int length = wanted < left ? wanted : left;
        if (m_put_i16(&queue, &samples[n * M_N_CHANNELS], length) != 0)
            return 1;
        n += length;
        if (n == LOSS_AT)
            m_put_loss_i16(&queue);
        while (m_take_i16(&queue, queue.stream.x)) {
            const int16_t *const context = &speeds[window++];
            int32_t range[2];
            m_why why;
            (void)m_features_i16(queue.stream.x, context, f);
            board_report("features", f, sizeof f);
            (void)m_monitor_step_i16(&monitor, queue.stream.x, context);
            m_monitor_why(&monitor, &why);
            board_report_int("cause", why.cause);
            range[0] = m_range(queue.stream.x, M_WINDOW, &range[1]);
            board_report("range", range, sizeof range);
        }
    }
    return 0;
}
