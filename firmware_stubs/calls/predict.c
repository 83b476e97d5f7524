#include "calls.h"

int call(const void *in, void *out)
{
    return ELM(predict)(FLOATS(in), out);
}

int main(void)
{
    static float x[ELM_ROW_VALUES];
    static float y[ELM_MACRO(N_OUTPUTS)];

    for (size_t row = 0; row < n_rows; row++) {
        LOAD_ROW(x, x_rows, row);
        board_report_int("decision", board_measure("predict", call, x, y));
        board_report("y", y, sizeof y);
    }
    board_fill_with_infinity(x, ELM_ROW_VALUES);
    board_report_int("bad_row", board_measure("refusal", call, x, y));
    return 0;
}
