#include "calls.h"

int call(const void *in, void *out)
{
    (void)in;
    return ELM(selftest_i16)(out);
}

int main(void)
{
#if ELM_IS_REDUCED
    static ELM(part) x[ELM_MACRO(N_PARTS)];
#else
    static int16_t x[ELM_MACRO(N_INPUTS)];
#endif

    board_report_int("failed_example", board_measure("selftest_i16", call, NULL, x));
    return 0;
}
