#include "calls.h"

static ELM(monitor) monitor;

int call(const void *in, void *out)
{
    const int decision = ELM(monitor_step_i16)(&monitor, COUNTS(in));

    ELM(monitor_why)(&monitor, out);
    return decision;
}

int main(void)
{
    static count_row x;
    ELM(why) why;

    for (size_t row = 0; row < n_rows; row++) {
        load_counts(&x, row, 0);
        const int32_t decision = board_measure("monitor_step_i16", call, &x, &why);
        board_report("decisions", &decision, sizeof decision);
    }
    return 0;
}
