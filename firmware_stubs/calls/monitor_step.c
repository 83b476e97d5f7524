#include "calls.h"

static ELM(monitor) monitor;

int call(const void *in, void *out)
{
    const int decision = ELM(monitor_step)(&monitor, FLOATS(in));

    ELM(monitor_why)(&monitor, out);
    return decision;
}

int main(void)
{
    static float x[ELM_ROW_VALUES];
    ELM(why) why;

    for (size_t row = 0; row < n_rows; row++) {
        LOAD_ROW(x, x_rows, row);
        const int32_t decision = board_measure("monitor_step", call, x, &why);
        board_report("decisions", &decision, sizeof decision);
    }
    return 0;
}
