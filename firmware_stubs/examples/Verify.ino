// Proves the model on this board. Upload it, close the serial monitor, and run: edgeelm verify MODEL --port PORT
#include <pump.h>
#include <pump_verify.h>

#if defined(F_CPU)
#define CYCLES_PER_US (F_CPU / 1000000UL)
#else
#define CYCLES_PER_US 1UL  // this core does not state its clock, so microseconds stand in for cycles
#endif

#if defined(__AVR__)
extern char __heap_start;
#define STACK_LIMIT (&__heap_start)  // right for as long as the sketch uses no malloc, new or String
#else
#define STACK_LIMIT NULL  // HARDWARE: to have the stack measured, give the lowest address that it may reach
#endif

static int readByte() {
  while (!Serial.available()) {
    yield();  // keeps the watchdog of an ESP8266 quiet
  }
  return Serial.read();
}

static void writeByte(uint8_t byte) {
  Serial.write(byte);
}

static uint32_t readCycles() {
  return micros() * CYCLES_PER_US;
}

void setup() {
  Serial.begin(115200);
}

void loop() {
  static pump_verify_input x[PUMP_VERIFY_LENGTH];
  const pump_port port = {readByte, writeByte, readCycles, (uint32_t)(CYCLES_PER_US * 1000000UL), STACK_LIMIT};

  pump_verify(&port, x);
}
