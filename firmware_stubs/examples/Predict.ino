// Reads the sensors, predicts, and prints the answer. Fill in what is marked HARDWARE.
#include <pump.h>

#ifdef PUMP_WINDOW
static pump_stream stream;  // collects one window

// HARDWARE: return when the next sample is due, at the rate of training.
static void waitForSample() {
  delay(1);
}

#endif
// HARDWARE: fill values in the order and the units that the top of pump.h lists.
static void readSensors(float values[], int count) {
  for (int i = 0; i < count; i++) {
#ifdef PUMP_FULL_SCALE
    // Training read WAV counts as fractions of full scale. Put counts like those in the files here: signed, same gain.
    const float counts = (analogRead(A0) - 512) * (PUMP_FULL_SCALE / 512);
    values[i] = counts / PUMP_FULL_SCALE;
#else
    values[i] = analogRead(A0);
#endif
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
#ifdef PUMP_WINDOW
  if (pump_selftest_in(stream.x) != 0) {
#else
  if (pump_selftest() != 0) {
#endif
    Serial.println(F("The model's self-test failed."));
  }
}

#ifdef PUMP_WINDOW
// Samples that fall due while it predicts and prints are lost. If that takes longer than a sample, queue them in an
// interrupt, or call pump_stream_reset(&stream) afterwards.
void loop() {
  float sample[PUMP_N_CHANNELS], y[PUMP_N_OUTPUTS];

  waitForSample();
  readSensors(sample, PUMP_N_CHANNELS);
  if (!pump_push(&stream, sample)) {
    return;  // no new window yet
  }
  const int result = pump_predict(stream.x, y);
#else
// Not inlined, so that these arrays and those of the self-test never share the Uno's 2 KB.
__attribute__((noinline)) void loop() {
  float x[PUMP_N_INPUTS], y[PUMP_N_OUTPUTS];

  delay(1000);
  readSensors(x, PUMP_N_INPUTS);
  const int result = pump_predict(x, y);
#endif
  if (result < 0) {
    Serial.println(F("A reading is NaN or infinite."));
  } else {
    printAnswer(result, y);
  }
}
