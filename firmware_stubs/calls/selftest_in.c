#include "calls.h"

int call(const void *in, void *out)
{
    (void)in;
    return ELM(selftest_in)(out);
}

int main(void)
{
    static float x[ELM_MACRO(N_INPUTS)];

    board_report_int("failed_example", board_measure("selftest_in", call, NULL, x));
    return 0;
}
