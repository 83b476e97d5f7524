# Written by edgeelm firmware. The board's settings are in config.mk.
#   make               builds every image
#   make run           runs the test images in the emulator; they print their answers in hexadecimal
#   make run-predict   runs one of them
include config.mk

CFLAGS = -std=gnu99 -O2 -Wall -ffunction-sections -fdata-sections -fstack-usage -I. -Icommon -DEMULATED_BOARD \
	$(BOARD_FLAGS) $(EXTRA_FLAGS)
LDFLAGS = -Wl,--gc-sections -Lcommon
OBJECTS = $(SOURCES:.c=.o)
HEADERS = $(wildcard *.h */*.h)

.PHONY: all run clean
.SECONDARY:

all: $(TESTS:=.elf) $(APPLICATIONS:=.elf)

%.o: %.c $(HEADERS) config.mk
	$(CC) $(CFLAGS) -c $< -o $@

%.elf: %.o $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(LINK_FLAGS) $^ -lm -o $@

# The function `call` with all that it needs and nothing else: what the model adds to an image.
%.alone: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) $(ALONE_FLAGS) -nostartfiles -Wl,-e,call $< -lm -o $@

emulator: $(wildcard board/emulator/*)
	$(EMULATOR_BUILD)

run: $(TESTS:%=run-%)

run-%: %.elf emulator
	$(EMULATOR) $<

clean:
	rm -f *.elf *.alone *.o *.su */*.o */*.su emulator
