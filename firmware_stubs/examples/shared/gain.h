#ifdef PUMP_GAIN_UNKNOWN
/* The training files did not show the sensor's gain, and counts at another gain give confident wrong answers. Train
 * again with --counts-per-unit. Or convert each reading to the counts that the top of pump.h gives, and say so by
 * defining PUMP_COUNTS_CONVERTED here. */
#ifndef PUMP_COUNTS_CONVERTED
#error "The gain is not known. Train with --counts-per-unit, or convert the counts and define PUMP_COUNTS_CONVERTED."
#endif

#endif
