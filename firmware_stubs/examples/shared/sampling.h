#ifdef PUMP_WINDOW
static pump_queue queue; /* carries samples from on_sample to the main loop */

/* HARDWARE: start a timer or a data-ready interrupt that calls on_sample, at the rate of training. */
void on_sample(void);
static void start_sampling(void)
{
}

/* HARDWARE: sleep until the next interrupt. Returning at once only costs power. */
#else
/* HARDWARE: block until the next reading is due, on a timer or a data-ready pin. */
#endif
static void wait_for_reading(void)
{
}

#ifdef PUMP_N_CONTEXT
static reading context[PUMP_N_CONTEXT];

/* HARDWARE: fill context with the latest slow readings, in the order and the units that the top of pump.h lists. */
static void read_context(void)
{
    static volatile reading gauge; /* stands in for a tachometer or a thermometer */

    for (int i = 0; i < PUMP_N_CONTEXT; i++)
        context[i] = gauge;
}

#endif
/* HARDWARE: fill values in the order and the units that the top of pump.h lists. */
static void read_sensors(reading values[], int count)
{
    static volatile reading adc; /* stands in for a register */

#ifdef PUMP_FULL_SCALE
    /* Training read WAV counts as fractions of full scale, so signed counts must be divided in the same way. */
    for (int i = 0; i < count; i++)
        values[i] = adc / PUMP_FULL_SCALE;
#else
    for (int i = 0; i < count; i++)
        values[i] = adc;
#endif
}
