/* `edgeelm bench`: times the header on the rows in x.bin. The arguments are their number; the seconds to spend on
 * warming up, on single rows and on batches; and the most calls to time. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <time.h>
#endif

#include "board.h"
#include "elm.h"
#include "host.h"

#define STEPS_A_READING 20 /* so that a coarse clock is within 5% */

static int predict_row(const float row[], float y[])
{
    return ELM(predict)(ELM_ROW(row), y);
}

/* Through a volatile pointer, so that the compiler can neither drop nor merge calls. */
static int (*volatile predict)(const float[], float[]) = predict_row;

static float *x_rows, *durations;
static size_t n_rows, max_calls;

static int64_t nanoseconds(void)
{
#ifdef _WIN32
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return now.QuadPart / rate.QuadPart * 1000000000 + now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
#endif
}

/* The clock's step if it is coarse, as on macOS and Windows: it stands still, or moves in whole 100 ns;
 * otherwise 0. */
static int64_t coarse_step(void)
{
    int64_t before = nanoseconds(), step = INT64_MAX;
    int stands_still = 0, in_hundreds = 1;

    for (int changes = 0; changes < 20;) {
        const int64_t now = nanoseconds();
        if (now == before) {
            stands_still = 1;
        } else {
            step = now - before < step ? now - before : step;
            in_hundreds &= (now - before) % 100 == 0;
            changes++;
        }
        before = now;
    }
    return stands_still || in_hundreds ? step : 0;
}

/* Reports the seconds taken by each run of rows_a_run rows, and returns their mean. */
static double time_runs(const char *key, size_t rows_a_run, double seconds)
{
    static float y[ELM_MACRO(N_OUTPUTS)];
    const int64_t begun = nanoseconds(), deadline = begun + (int64_t)(seconds * 1e9);
    size_t runs = 0, row = 0;
    int64_t end;

    do {
        const int64_t start = nanoseconds();
        for (size_t i = 0; i < rows_a_run; i++) {
            predict(x_rows + row * ELM_ROW_VALUES, y);
            row = row + 1 < n_rows ? row + 1 : 0;
        }
        end = nanoseconds();
        durations[runs++] = (float)(end - start) * 1e-9f;
    } while (end < deadline && runs < max_calls);
    board_report(key, durations, runs * sizeof *durations);
    return (double)(end - begun) * 1e-9 / (double)runs;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    n_rows = strtoul(argv[1], NULL, 10);
    max_calls = strtoul(argv[5], NULL, 10);
    x_rows = (float *)host_read("x.bin", n_rows * ELM_ROW_VALUES * sizeof *x_rows);
    durations = (float *)malloc(max_calls * sizeof *durations);
    if (!durations)
        return 1;

    const double call_seconds = time_runs("warm_up", n_rows, atof(argv[2])) / (double)n_rows;
    const size_t calls_a_reading = 1 + (size_t)(STEPS_A_READING * 1e-9 * (double)coarse_step() / call_seconds);
    board_report_int("calls_a_reading", (int32_t)calls_a_reading);
    time_runs("clock", 0, 0.001);
    time_runs("row", calls_a_reading, atof(argv[3]));
    time_runs("batch", n_rows, atof(argv[4]));
    return 0;
}
