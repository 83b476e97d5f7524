/* For sizing one function: no limits, and no stack to count as data. */
__flash_size = 256M;
__ram_size = 256M;
__stack_size = 0;
INCLUDE picolibc.ld
