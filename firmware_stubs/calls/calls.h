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
