/* The device's side of drift.py: it predicts each row, and learns from those that a technician has labelled. */
#include "board.h"
#include "pump.h"
#include "rows.h"

int main(void)
{
    static pump_state state;
    float y[PUMP_N_SLOTS];
    struct row row;

    pump_init(&state);
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++) {
        board_read(&row, &rows[i], sizeof row);
        board_report_int("frozen", pump_predict(row.x, y));
        board_report_int("learning", pump_predict_with(&state, row.x, y));
        if (row.label >= 0 && pump_learn_class(&state, row.x, row.label) != 0)
            return 1;
    }
    return 0;
}
