#include "calls.h"

int call(const void *in, void *out)
{
    return ELM(predict_i16)(COUNTS(in), out);
}

int main(void)
{
    static count_row x;
#if ELM_IS_INTEGER
    static int32_t answers[1 + ELM_MACRO(N_INT_OUTPUTS)];
#else /* a model that learns has a float network */
    static float y[ELM_MACRO(N_OUTPUTS)];
#endif

    for (size_t row = 0; row < n_rows; row++) {
        load_counts(&x, row, 0);
#if ELM_IS_INTEGER
        answers[0] = board_measure("predict_i16", call, &x, answers + 1);
        board_report("i16_answers", answers, sizeof answers);
#else
        board_report_int("decision", board_measure("predict_i16", call, &x, y));
        board_report("y", y, sizeof y);
#endif
    }
    return 0;
}
