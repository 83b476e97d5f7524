/* The data addresses of GPIOR0, GPIOR1 and GPIOR2, through which the program and the emulator talk. */
enum { CONSOLE = 0x3e, COMMAND = 0x4a, COUNT = 0x4b };
enum { START_COUNTING, STOP_COUNTING, SUCCEED, FAIL };
