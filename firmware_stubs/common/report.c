/* Results as hexadecimal text: exact, and far smaller than printf. */
#include "board.h"

static char hex_digit(unsigned value)
{
    return (char)(value < 10 ? '0' + value : 'a' + value - 10);
}

void board_report(const char *key, const void *data, size_t size)
{
    const uint8_t *byte = (const uint8_t *)data;
    char text[17];

    board_print(key);
    board_print(" ");
    while (size > 0) {
        size_t length = 0;
        for (; size > 0 && length + 2 < sizeof text; size--, byte++) {
            text[length++] = hex_digit(*byte >> 4);
            text[length++] = hex_digit(*byte & 15u);
        }
        text[length] = '\0';
        board_print(text);
    }
    board_print("\n");
}

void board_report_int(const char *key, int32_t value)
{
    board_report(key, &value, sizeof value);
}
