// Reads the sensors, predicts, and prints the answer. Fill in what is marked HARDWARE.
#include <pump.h>

#include "shared/gain.h"
#ifdef PUMP_COUNTS_PER_UNIT
typedef int16_t Reading;  // the sensor's counts
#else
typedef float Reading;
#endif
#ifdef PUMP_N_INT_OUTPUTS
typedef int32_t Output;  // predicting uses no floating point
#else
typedef float Output;
#endif
#ifdef PUMP_WINDOW
static pump_queue queue;  // carries samples from takeSample to loop

const unsigned long PERIOD_US = 1000;  // HARDWARE: the time between two samples in training
static unsigned long due;  // when the next sample is
#endif

#ifdef PUMP_N_CONTEXT
static Reading context[PUMP_N_CONTEXT];

// HARDWARE: fill context with the latest slow readings, in the order and the units that the top of pump.h lists.
static void readContext() {
  for (int i = 0; i < PUMP_N_CONTEXT; i++) {
    context[i] = analogRead(A1);
  }
}

#endif
#ifdef PUMP_NOT_READY
// What the detector has learned, which a reset loses. edgeelm firmware writes an application that keeps it in flash.
static pump_state state;

// Learns from x and returns true, until the detector is ready. The machine must be running and healthy meanwhile.
static bool commissions(const Reading x[]) {
  if (pump_ready(&state)) {
    return false;
  }
  pump_learn_normal(&state, x);
  Serial.println(F("learning what is normal"));
#ifdef PUMP_N_ORDERS
  const int cause = pump_cause(x);  // which needs no learning, and so shows a machine that is not healthy
  if (cause >= 0) {
    Serial.print(F("cause: "));
    Serial.println(pump_cause_name(cause));
  }
#endif
  return true;
}

#endif
// HARDWARE: fill values in the order and the units that the top of pump.h lists.
static void readSensors(Reading values[], int count) {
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

#if defined(PUMP_N_CLASSES) || defined(PUMP_THRESHOLD)
static void show(int decision) {
#if defined(PUMP_N_CLASSES) && defined(__AVR__)
  Serial.println((const __FlashStringHelper *)pump_label_P(decision));  // keeps the labels out of RAM
#elif defined(PUMP_N_CLASSES)
  Serial.println(pump_label(decision));
#else
  Serial.println(decision ? F("anomaly") : F("healthy"));
#endif
}
#endif

#ifdef PUMP_SENSOR_FAULT
static void answer(const Reading x[]) {
  static pump_monitor monitor;  // the evidence so far
  pump_why why;

#ifdef PUMP_TRIGGER
  pump_monitor_init(&monitor);  // each clip is an event of its own
#endif
#ifdef PUMP_NOT_READY
  if (commissions(x)) {
    return;
  }
  const int decision = pump_monitor_step_with(&monitor, &state, x);
#else
  const int decision = pump_monitor_step(&monitor, x);
#endif
  pump_monitor_why(&monitor, &why);
#ifdef PUMP_N_ORDERS
  if (why.cause >= 0) {
    Serial.print(F("cause: "));
    Serial.println(pump_cause_name((int)why.cause));
  }
#endif
  if (decision == PUMP_BAD_INPUT) {
    Serial.println(F("A reading is NaN or infinite."));
  } else if (decision == PUMP_STOPPED) {
    Serial.println(F("stopped"));
  } else if (decision == PUMP_SENSOR_FAULT) {
    Serial.print(F("A sensor is stuck, silent or clipped: channel "));
    Serial.println((long)why.channel);
  } else if (decision == PUMP_UNKNOWN) {
    Serial.println(F("unknown"));
  } else if (why.level == PUMP_WARNING) {
    Serial.println(F("warning"));
  } else {
    show(decision);
  }
}
#else
static void answer(const Reading x[]) {
  Output y[PUMP_N_OUTPUTS];

#ifdef PUMP_NOT_READY
  if (commissions(x)) {
    return;
  }
  const int result = pump_predict_with(&state, x, y);
#else
  const int result = pump_predict(x, y);
#endif
  if (result < 0) {
    Serial.println(F("A reading is NaN or infinite."));
    return;
  }
#if defined(PUMP_N_CLASSES) || defined(PUMP_THRESHOLD)
  show(result);
#else
  for (int k = 0; k < PUMP_N_OUTPUTS; k++) {
#ifdef PUMP_N_INT_OUTPUTS
    Serial.print(y[k]);  // in fixed point: see the top of pump.h
#else
    Serial.print(y[k], 4);
#endif
    Serial.print(' ');
  }
  Serial.println();
#endif
}
#endif

void setup() {
  Serial.begin(9600);
#ifdef PUMP_NOT_READY
  pump_init(&state);
#endif
#ifdef PUMP_COUNTS_PER_UNIT
  if (pump_selftest_i16(queue.stream.x) != 0) {
#else
#ifdef PUMP_WINDOW
  if (pump_selftest_in(queue.stream.x) != 0) {
#else
  if (pump_selftest() != 0) {
#endif
#endif
    Serial.println(F("The model's self-test failed."));
  }
#ifdef PUMP_WINDOW
  due = micros();
#endif
}

#ifdef PUMP_WINDOW
// HARDWARE: to lose no samples while loop predicts and prints, call this from a timer or a data-ready interrupt, and
// delete sampleWhenDue. readSensors must then work in an interrupt, which the Wire library does not on every board.
#ifdef PUMP_TRIGGER
// The model takes clips: put samples only from the start of an event. edgeelm firmware writes such a trigger.
#endif
void takeSample() {
  Reading sample[PUMP_N_CHANNELS];

  readSensors(sample, PUMP_N_CHANNELS);
  pump_put(&queue, sample, 1);
}

// Stands in for a timer, since every board has its own kind. It tells the queue when it has missed a sample.
static void sampleWhenDue() {
  const long late = (long)(micros() - due);

  if (late >= (long)PERIOD_US) {
    pump_put_loss(&queue);
    due = micros() + PERIOD_US;
  } else if (late >= 0) {
    takeSample();
    due += PERIOD_US;
  }
}

void loop() {
  static bool hasWarned;

  sampleWhenDue();
  while (pump_take(&queue, queue.stream.x)) {
#ifdef PUMP_N_CONTEXT
    readContext();
#endif
    answer(queue.stream.x);
  }
  if (queue.overruns != 0 && !hasWarned) {
    Serial.println(F("Samples are lost between windows. See takeSample."));
    hasWarned = true;
  }
}
#else
// Not inlined, so that these arrays and those of the self-test never share the Uno's 2 KB.
__attribute__((noinline)) void loop() {
  float x[PUMP_N_INPUTS];

  delay(1000);
  readSensors(x, PUMP_N_INPUTS);
  answer(x);
}
#endif
