/* `edgeelm check`: runs all that the header offers on the rows in x.bin, q.bin and counts.bin. The argument is their
 * number. */
#include <stdlib.h>

#include "board.h"
#include "elm.h"
#include "host.h"

static float y[ELM_MACRO(N_OUTPUTS)];

static void report_floats(const float x[])
{
    board_report_int("decision", ELM(predict)(ELM_ROW(x), y));
    board_report("y", y, sizeof y);
#if ELM_IS_CLASSIFIER
    ELM(predict_proba)(ELM_ROW(x), y);
    board_report("p", y, sizeof y);
#endif
}

#if ELM_IS_INTEGER
static void report_integers(const float x[], const int16_t reference_q[])
{
    static int16_t q[ELM_MACRO(N_FEATURES)];
    static int32_t int_y[ELM_MACRO(N_INT_OUTPUTS)];

    ELM(quantize)(ELM_ROW(x), q);
    board_report("q", q, sizeof q);
    ELM(predict_int)(reference_q, int_y);
    board_report("int_y", int_y, sizeof int_y);
}
#endif

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    const size_t n_rows = strtoul(argv[1], NULL, 10);
    float *x = (float *)host_read("x.bin", n_rows * ELM_ROW_VALUES * sizeof *x);

    for (size_t row = 0; row < n_rows; row++)
        report_floats(x + row * ELM_ROW_VALUES);
#if ELM_IS_INTEGER
    int16_t *q = (int16_t *)host_read("q.bin", n_rows * ELM_MACRO(N_FEATURES) * sizeof *q);
    for (size_t row = 0; row < n_rows; row++)
        report_integers(x + row * ELM_ROW_VALUES, q + row * ELM_MACRO(N_FEATURES));
    free(q);
#endif
#if ELM_TAKES_COUNTS
    int16_t *counts = (int16_t *)host_read("counts.bin", n_rows * ELM_ROW_VALUES * sizeof *counts);
#if ELM_IS_REDUCED
    static ELM(part) window[ELM_MACRO(N_PARTS)];
#else
    int16_t *const window = counts;
#endif
#if ELM_IS_INTEGER /* a model that learns has no answers in integers, and its floats have gone through predict_i16 */
    for (size_t row = 0; row < n_rows; row++) {
        static int32_t answers[1 + ELM_MACRO(N_INT_OUTPUTS)];
        const int16_t *const values = counts + row * ELM_ROW_VALUES;
#if ELM_IS_REDUCED
        ELM(reduce_i16)(values, window);
        answers[0] = ELM(predict_i16)(window, values + ELM_MACRO(N_INPUTS), answers + 1);
#else
        answers[0] = ELM(predict_i16)(ELM_ROW(values), answers + 1);
#endif
        board_report("i16_answers", answers, sizeof answers);
    }
#endif
    board_report_int("failed_example", ELM(selftest_i16)(window));
    free(counts);
#endif
#if ELM_IS_CLASSIFIER
    for (int i = 0; i < ELM_MACRO(N_OUTPUTS); i++)
        board_report("label", ELM(label)(i), strlen(ELM(label)(i)));
#endif
    board_fill_with_infinity(x, ELM_ROW_VALUES);
    board_report_int("bad_row", ELM(predict)(ELM_ROW(x), y));
    board_report_int("failed_example", ELM(selftest)());
    board_report_int("failed_example", ELM(selftest_in)(x));
    free(x);
    return 0;
}
