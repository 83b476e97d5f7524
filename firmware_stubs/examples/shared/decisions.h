#ifdef PUMP_THRESHOLD
/* HARDWARE: drive a relay or send a message. decision is 1 while the alarm is raised, and otherwise 0. */
#else
/* HARDWARE: drive a relay or send a message. decision is the index of the class that the monitor has settled on, or
 * PUMP_UNKNOWN. */
#endif
static void act(int decision)
{
    static volatile int actuator; /* stands in for a register */

    actuator = actuator + decision;
}

/* HARDWARE: log or send what the monitor saw. decision is as for act, or PUMP_STOPPED, PUMP_SENSOR_FAULT or
 * PUMP_BAD_INPUT. why->severity is the number to plot as a trend, and why->channel names a faulty sensor. */
static void report_state(int decision, const pump_why *why)
{
    static volatile int32_t message; /* stands in for a radio */

    message = message + decision + why->level + why->severity + why->feature + why->channel;
#ifdef PUMP_N_ORDERS
    message = message + why->cause; /* -1, or the fault that pump_cause_name names */
#endif
}
