// Reads the sensors, predicts, and prints the answer once a second. Fill in the part marked HARDWARE.
#include <pump.h>

// HARDWARE: fill x in the order and the units of the training data; the top of pump.h lists them.
static void readSensors(float x[]) {
  for (int i = 0; i < PUMP_N_INPUTS; i++) {
    x[i] = analogRead(A0);
  }
}

static void printAnswer(int result, const float y[]) {
  (void)y;
#if defined(PUMP_N_CLASSES) && defined(__AVR__)
  Serial.println((const __FlashStringHelper *)pump_label_P(result));  // keeps the labels out of RAM
#elif defined(PUMP_N_CLASSES)
  Serial.println(pump_label(result));
#else
  if (result == 1) {
    Serial.print(F("anomaly: "));
  }
  for (int k = 0; k < PUMP_N_OUTPUTS; k++) {
    Serial.print(y[k], 4);
    Serial.print(' ');
  }
  Serial.println();
#endif
}

void setup() {
  Serial.begin(9600);
  if (pump_selftest() != 0) {
    Serial.println(F("The model's self-test failed."));
  }
}

// Not inlined, so that these arrays and those of the self-test never share the Uno's 2 KB.
__attribute__((noinline)) void loop() {
  float x[PUMP_N_INPUTS], y[PUMP_N_OUTPUTS];

  readSensors(x);
  const int result = pump_predict(x, y);
  if (result < 0) {
    Serial.println(F("A reading is NaN or infinite."));
  } else {
    printAnswer(result, y);
  }
  delay(1000);
}
