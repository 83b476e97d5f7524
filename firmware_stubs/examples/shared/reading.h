#include "../shared/gain.h"
#ifdef PUMP_COUNTS_PER_UNIT
typedef int16_t reading; /* the sensor's counts */
#else
typedef float reading;
#endif
