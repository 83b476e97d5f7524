/* Each C file beside this one is a test image for the model's function of the same name, and `edgeelm firmware` builds
 * it whenever the header has that function. It defines `call`, whose code, constants, static data and stack are what
 * the report counts, and a `main` that measures `call` on each row under the file's name. */
#include "board.h"
#include "elm.h"

int call(const void *in, void *out);

/* Test rows, from rows.c. q_rows is x_rows as the integer reference quantises it, and count_rows the same in
 * counts. */
extern const size_t n_rows;
extern const float x_rows[] BOARD_FLASH;
extern const int16_t q_rows[] BOARD_FLASH;
extern const int16_t count_rows[] BOARD_FLASH;

#define LOAD_ROW(array, rows, row) board_read(array, (const char *)(rows) + (row) * sizeof(array), sizeof(array))

/* FLOATS and COUNTS give the arguments for a row that has been loaded. load_counts makes it so many 64ths softer. */
#define FLOATS(row) ELM_ROW((const float *)(row))
#define SOFTER(count, softer) ((int16_t)((int32_t)(count) * (64 - (softer)) / 64))
#if ELM_IS_REDUCED
typedef struct {
    ELM(stream_i16) stream;
    int16_t context[ELM_MACRO(N_CONTEXT)];
} count_row;
#define COUNTS(row) ((const count_row *)(row))->stream.x, ((const count_row *)(row))->context

/* The board may have no room for the window, so its samples come one by one, as from a sensor. */
static inline void load_counts(count_row *loaded, size_t row, int softer)
{
    const int16_t *const values = count_rows + row * ELM_ROW_VALUES;
    int16_t sample[ELM_MACRO(N_CHANNELS)];

    ELM(stream_reset_i16)(&loaded->stream);
    for (size_t n = 0; n < ELM_MACRO(WINDOW); n++) {
        LOAD_ROW(sample, values, n);
        for (int i = 0; i < ELM_MACRO(N_CHANNELS); i++)
            sample[i] = SOFTER(sample[i], softer);
        ELM(push_i16)(&loaded->stream, sample);
    }
    LOAD_ROW(loaded->context, values + ELM_MACRO(N_INPUTS), 0);
}
#elif ELM_TAKES_COUNTS
typedef struct {
    int16_t values[ELM_ROW_VALUES];
} count_row;
#define COUNTS(row) ELM_ROW(((const count_row *)(row))->values)

static inline void load_counts(count_row *loaded, size_t row, int softer)
{
    LOAD_ROW(loaded->values, count_rows, row);
    for (size_t i = 0; softer != 0 && i < ELM_MACRO(N_INPUTS); i++)
        loaded->values[i] = SOFTER(loaded->values[i], softer);
}
#endif
