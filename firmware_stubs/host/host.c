#include "host.h"

#include <stdio.h>
#include <stdlib.h>

#include "board.h"

void board_print(const char *text)
{
    fputs(text, stdout);
}

void *host_read(const char *path, size_t size)
{
    FILE *file = fopen(path, "rb");
    void *data = malloc(size);

    if (!file || !data || fread(data, 1, size, file) != size) {
        fprintf(stderr, "cannot read %lu bytes from %s\n", (unsigned long)size, path);
        exit(1);
    }
    fclose(file);
    return data;
}
