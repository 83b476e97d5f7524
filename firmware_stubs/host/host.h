/* For the programs behind `edgeelm check` and `edgeelm bench`. */
#include <stddef.h>

/* The first `size` bytes of a file. Ends the program if there are fewer. */
void *host_read(const char *path, size_t size);
