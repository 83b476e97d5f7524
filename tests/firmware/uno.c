/* Runs an Arduino Uno's image in libsimavr, with its UART on a pseudo-terminal whose name it prints. Usage: uno IMAGE */
#define _GNU_SOURCE
#include <fcntl.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS_A_BYTE = 2000 }; /* instructions; a little slower than 115200 baud */

static int terminal;

static void on_byte(avr_irq_t *irq, uint32_t value, void *unused)
{
    const uint8_t byte = (uint8_t)value;

    if (write(terminal, &byte, 1) != 1)
        exit(1);
}

int main(int argc, char **argv)
{
    static elf_firmware_t image;
    uint32_t no_console = 0;
    uint8_t byte;

    terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    if (argc != 2 || terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0)
        return 2;
    puts(ptsname(terminal));
    fflush(stdout);

    avr_t *const avr = avr_make_mcu_by_name("atmega328p");
    if (elf_read_firmware(argv[1], &image) != 0)
        return 2;
    avr_init(avr);
    avr_load_firmware(avr, &image);
    avr->frequency = 16000000;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);
    for (unsigned long step = 1; avr_run(avr) == cpu_Running; step++) {
        if (step % STEPS_A_BYTE == 0 && read(terminal, &byte, 1) == 1)
            avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
    }
    return 1;
}
