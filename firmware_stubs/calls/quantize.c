#include "calls.h"

int call(const void *in, void *out)
{
    return ELM(quantize)(FLOATS(in), out);
}

int main(void)
{
    static float x[ELM_ROW_VALUES];
    static int16_t q[ELM_MACRO(N_FEATURES)];

    for (size_t row = 0; row < n_rows; row++) {
        LOAD_ROW(x, x_rows, row);
        board_measure("quantize", call, x, q);
        board_report("q", q, sizeof q);
    }
    return 0;
}
