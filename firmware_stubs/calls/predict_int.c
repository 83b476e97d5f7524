#include "calls.h"

int call(const void *in, void *out)
{
    return ELM(predict_int)(in, out);
}

int main(void)
{
    static int16_t q[ELM_MACRO(N_FEATURES)];
    static int32_t int_y[ELM_MACRO(N_INT_OUTPUTS)];

    for (size_t row = 0; row < n_rows; row++) {
        LOAD_ROW(q, q_rows, row);
        board_measure("predict_int", call, q, int_y);
        board_report("int_y", int_y, sizeof int_y);
    }
    return 0;
}
