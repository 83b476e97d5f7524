/* Classifies rows of numbers from standard input, on a PC or a Raspberry Pi:
 *
 *     edgeelm export --c-header --name pump
 *     cc -O2 -I. classify_rows.c -lm -o classify_rows
 *     echo 5.1,3.5,1.4,0.2 | ./classify_rows
 */
#include <stdio.h>

#include "pump.h"

/* The number of values read: PUMP_N_INPUTS for a whole row. */
static int read_row(float x[PUMP_N_INPUTS])
{
    int count = 0;
    while (count < PUMP_N_INPUTS && scanf("%f ,", &x[count]) == 1)
        count++;
    return count;
}

int main(void)
{
    float x[PUMP_N_INPUTS], probabilities[PUMP_N_OUTPUTS];
    int count;

    while ((count = read_row(x)) == PUMP_N_INPUTS) {
        const int best = pump_predict_proba(x, probabilities);
        if (best < 0)
            puts("refused: a value is NaN or infinite");
        else
            printf("%s (%.0f%%)\n", pump_label(best), 100 * (double)probabilities[best]);
    }
    if (count == 0 && feof(stdin))
        return 0;
    fprintf(stderr, "each row must be %d numbers\n", PUMP_N_INPUTS);
    return 1;
}
