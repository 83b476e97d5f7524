// Prints samples for `edgeelm capture`. Replace analogRead with your sensor's counts.
const unsigned long PERIOD_US = 10000;  // 100 Hz. At 115200 baud, about 11,000 characters a second get through.
unsigned long due;

void setup() {
  Serial.begin(115200);
  due = micros();
}

void loop() {
  if ((long)(micros() - due) < 0) return;
  due += PERIOD_US;  // not delay(), which would add the time spent printing
  Serial.print("micros:");
  Serial.print(micros());
  Serial.print(" x:");
  Serial.print(analogRead(A0));  // for each further channel, print " name:" and its value in the same way
  Serial.println();
}
