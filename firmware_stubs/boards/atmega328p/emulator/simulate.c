/* Runs an AVR image in libsimavr, with a console and the simulator's own cycle counter. Usage: emulator MCU IMAGE */
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <simavr/sim_io.h>
#include <stdio.h>
#include <stdlib.h>

#include "mailbox.h"

static avr_cycle_count_t started, counted;

static void on_console(avr_t *avr, avr_io_addr_t address, uint8_t value, void *unused)
{
    putchar(value);
}

static void on_command(avr_t *avr, avr_io_addr_t address, uint8_t value, void *unused)
{
    if (value == START_COUNTING)
        started = avr->cycle;
    else if (value == STOP_COUNTING)
        counted = avr->cycle - started < UINT32_MAX ? avr->cycle - started : UINT32_MAX;
    else
        exit(value != SUCCEED);
}

/* The count, a byte at a time from the lowest. */
static uint8_t on_count(avr_t *avr, avr_io_addr_t address, void *unused)
{
    const uint8_t byte = counted & 0xff;
    counted >>= 8;
    return byte;
}

int main(int argc, char **argv)
{
    static elf_firmware_t image;
    avr_t *avr = argc == 3 ? avr_make_mcu_by_name(argv[1]) : NULL;

    if (!avr || elf_read_firmware(argv[2], &image) != 0)
        return 2;
    avr_init(avr);
    avr_load_firmware(avr, &image);
    avr_register_io_write(avr, CONSOLE, on_console, NULL);
    avr_register_io_write(avr, COMMAND, on_command, NULL);
    avr_register_io_read(avr, COUNT, on_count, NULL);
    /* A smashed stack often ends in a jump to the reset vector. */
    while (avr_run(avr) == cpu_Running && avr->pc != 0)
        ;
    fprintf(stderr, "the program crashed\n");
    return 1;
}
