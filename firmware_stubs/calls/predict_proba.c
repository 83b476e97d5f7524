#include "calls.h"

int call(const void *in, void *out)
{
    return ELM(predict_proba)(FLOATS(in), out);
}

int main(void)
{
    static float x[ELM_ROW_VALUES];
    static float p[ELM_MACRO(N_OUTPUTS)];

    for (size_t row = 0; row < n_rows; row++) {
        LOAD_ROW(x, x_rows, row);
        board_measure("predict_proba", call, x, p);
        board_report("p", p, sizeof p);
    }
    return 0;
}
