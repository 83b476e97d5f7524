#include "calls.h"

int call(const void *in, void *out)
{
    (void)in, (void)out;
    return ELM(selftest)();
}

int main(void)
{
    board_report_int("failed_example", board_measure("selftest", call, NULL, NULL));
    return 0;
}
