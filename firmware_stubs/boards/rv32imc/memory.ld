/* The virt machine has RAM only; its first megabyte stands in for flash. The stack takes whatever RAM is left. */
__flash = 0x80000000;
__flash_size = 1024K;
__ram = 0x80100000;
__ram_size = 128K;
__stack_size = 0;
INCLUDE picolibc.ld
