/* The board's side of `edgeelm verify`, which sends examples over a serial port and checks the answers.
 * Include it after pump.h, and call pump_verify from your own project, built with your own compiler and flags:
 *
 *     static const pump_port port = {uart_read, uart_write, read_cycles, 48000000u, NULL};
 *     static pump_verify_input x[PUMP_VERIFY_LENGTH];
 *     for (;;) pump_verify(&port, x);
 *
 * It fits every model of this name, in any precision. With loadable weights, pump_verify takes the model first. */
#ifndef PUMP_VERIFY_H
#define PUMP_VERIFY_H

#include <string.h>

#if !defined(PUMP_N_INPUTS)
#error "Include pump.h before this file."
#endif

typedef struct {
    int (*read)(void);           /* waits for the next byte; may give up after 5 seconds or more, and return -1 */
    void (*write)(uint8_t byte); /* waits until there is room */
    uint32_t (*cycles)(void);    /* counts up through all 32 bits, as DWT->CYCCNT does; or NULL */
    uint32_t cycles_per_second;
    void *stack_limit; /* the lowest address that the stack may reach, or NULL. All free stack above it is overwritten */
} pump_port;

/* ---- What differs between one header and another. ---- */

#if defined(PUMP_COUNTS_PER_UNIT)
typedef int16_t pump_verify_value;
#define PUMP_VERIFY_PREDICT pump_predict_i16
#define PUMP_VERIFY_STEP pump_monitor_step_i16
#else
typedef float pump_verify_value;
#define PUMP_VERIFY_PREDICT pump_predict
#define PUMP_VERIFY_STEP pump_monitor_step
#endif

#if defined(PUMP_REDUCES) /* the samples are reduced as they come, so x is one stream */
typedef pump_stream_i16 pump_verify_input;
#define PUMP_VERIFY_LENGTH 1
#define PUMP_VERIFY_X s->x->x
#else
typedef pump_verify_value pump_verify_input;
#define PUMP_VERIFY_LENGTH PUMP_N_INPUTS
#define PUMP_VERIFY_X s->x
#endif

#if defined(PUMP_N_CONTEXT)
#define PUMP_VERIFY_VALUES (PUMP_N_INPUTS + PUMP_N_CONTEXT)
#define PUMP_VERIFY_ROW PUMP_VERIFY_X, s->context
#else
#define PUMP_VERIFY_VALUES PUMP_N_INPUTS
#define PUMP_VERIFY_ROW PUMP_VERIFY_X
#endif

#if defined(PUMP_NO_WEIGHTS)
#define PUMP_VERIFY_CALL(function, ...) function(s->model, __VA_ARGS__)
#define PUMP_VERIFY_ID s->model->model_id
#else
#define PUMP_VERIFY_CALL(function, ...) function(__VA_ARGS__)
#define PUMP_VERIFY_ID PUMP_MODEL_ID
#endif

typedef struct {
#if defined(PUMP_NO_WEIGHTS)
    const pump_model *model;
#endif
    const pump_port *port;
    pump_verify_input *x;
#if defined(PUMP_N_CONTEXT)
    pump_verify_value context[PUMP_N_CONTEXT];
#endif
#if defined(PUMP_REDUCES)
    int16_t sample[PUMP_N_CHANNELS];
#endif
    uint32_t checksum; /* of every number that came or went since the last reply */
#if defined(PUMP_COUNTS_PER_UNIT) && defined(PUMP_N_INT_OUTPUTS)
    int32_t y[PUMP_N_INT_OUTPUTS];
#else
    float y[PUMP_N_OUTPUTS];
#endif
#if defined(PUMP_SENSOR_FAULT)
    pump_monitor monitor;
#endif
} pump_verify_session;

/* ---- A reply is a line: a key, a space, numbers of eight hexadecimal digits, and a checksum. ---- */

static inline void pump_verify_text(const pump_verify_session *s, const char *text)
{
    for (; *text != '\0'; text++)
        s->port->write((uint8_t)*text);
}

static inline void pump_verify_note(pump_verify_session *s, uint32_t word)
{
    s->checksum = (s->checksum + word + 1u) * 16777619u; /* the prime of FNV */
}

static inline void pump_verify_word(pump_verify_session *s, uint32_t word)
{
    pump_verify_note(s, word);
    for (int shift = 28; shift >= 0; shift -= 4) {
        const uint8_t digit = (uint8_t)((word >> shift) & 15u);
        s->port->write((uint8_t)(digit < 10 ? '0' + digit : 'a' + digit - 10));
    }
}

static inline void pump_verify_end(pump_verify_session *s)
{
    pump_verify_word(s, s->checksum);
    pump_verify_text(s, "\n");
    s->checksum = 0;
}

/* ---- Measuring one call. ---- */

#define PUMP_VERIFY_PAINT 0xa5u
#define PUMP_VERIFY_FRAME 64u /* bytes that are not painted, since the function that paints may be using them */

/* Paints the free stack, and returns about where it begins. */
static inline uintptr_t pump_verify_paint(uintptr_t limit)
{
    volatile uint8_t here = 0;
    volatile uintptr_t top = (uintptr_t)&here;

    for (uintptr_t at = limit; at + PUMP_VERIFY_FRAME < top; at++)
        *(volatile uint8_t *)at = PUMP_VERIFY_PAINT;
    return top;
}

/* Sends what the function returns, its cycles and its bytes of stack. Either is 0 if it is not known, and the stack is
 * UINT32_MAX if it reached the limit. */
static inline void pump_verify_measure(pump_verify_session *s, int (*function)(pump_verify_session *))
{
    /* No compiler can inline a call through a volatile pointer, so both frames start at the same place. */
    uintptr_t (*volatile paint)(uintptr_t) = pump_verify_paint;
    int (*volatile call)(pump_verify_session *) = function;
    const pump_port *const port = s->port;
    const uintptr_t limit = (uintptr_t)port->stack_limit;
    uint32_t stack = 0;

    const uintptr_t top = limit != 0 ? paint(limit) : 0;
    const uint32_t start = port->cycles ? port->cycles() : 0;
    const int32_t result = call(s);
    const uint32_t cycles = port->cycles ? port->cycles() - start : 0;
    if (limit != 0) {
        uintptr_t at = limit;
        while (at + PUMP_VERIFY_FRAME < top && *(volatile uint8_t *)at == PUMP_VERIFY_PAINT)
            at++;
        stack = at == limit ? UINT32_MAX : (uint32_t)(top - at);
    }
    pump_verify_word(s, (uint32_t)result);
    pump_verify_word(s, cycles);
    pump_verify_word(s, stack);
}

/* ---- The three requests. ---- */

static inline void pump_verify_hello(pump_verify_session *s)
{
    uint32_t hop = 0, queue_samples = 0, learns = 0;

#if defined(PUMP_HOP)
    hop = PUMP_HOP;
    queue_samples = PUMP_QUEUE_SAMPLES;
#endif
#if defined(PUMP_STATE_BYTES)
    learns = 1;
#endif
#if defined(PUMP_SENSOR_FAULT)
    memset(&s->monitor, 0, sizeof s->monitor);
#endif
    s->checksum = 0;
    pump_verify_text(s, "\nid ");
    pump_verify_text(s, PUMP_VERIFY_ID);
    pump_verify_text(s, "\nhello ");
    pump_verify_word(s, 1); /* the version of this protocol */
    pump_verify_word(s, s->port->cycles_per_second);
    pump_verify_word(s, hop);
    pump_verify_word(s, queue_samples);
    pump_verify_word(s, learns);
    pump_verify_end(s);
}

static inline int pump_verify_call_predict(pump_verify_session *s)
{
    return PUMP_VERIFY_CALL(PUMP_VERIFY_PREDICT, PUMP_VERIFY_ROW, s->y);
}

static inline void pump_verify_predict(pump_verify_session *s)
{
    pump_verify_text(s, "\npredict ");
    pump_verify_measure(s, pump_verify_call_predict);
    for (size_t k = 0; k < sizeof s->y / sizeof s->y[0]; k++) {
        uint32_t bits;
        memcpy(&bits, &s->y[k], sizeof bits);
        pump_verify_word(s, bits);
    }
#if defined(PUMP_N_INT_OUTPUTS) && !defined(PUMP_COUNTS_PER_UNIT)
    /* An integer network on floats: its own inputs and outputs can be compared exactly. */
    int16_t q[PUMP_N_FEATURES] = {0};
    int32_t int_y[PUMP_N_INT_OUTPUTS] = {0};
    (void)PUMP_VERIFY_CALL(pump_quantize, PUMP_VERIFY_ROW, q);
    (void)PUMP_VERIFY_CALL(pump_predict_int, q, int_y);
    for (int i = 0; i < PUMP_N_FEATURES; i++)
        pump_verify_word(s, (uint32_t)(int32_t)q[i]);
    for (int k = 0; k < PUMP_N_INT_OUTPUTS; k++)
        pump_verify_word(s, (uint32_t)int_y[k]);
#endif
    pump_verify_end(s);
}

#if defined(PUMP_SENSOR_FAULT)
static inline int pump_verify_call_step(pump_verify_session *s)
{
    return PUMP_VERIFY_CALL(PUMP_VERIFY_STEP, &s->monitor, PUMP_VERIFY_ROW);
}

static inline void pump_verify_step(pump_verify_session *s)
{
    pump_why why;

    pump_verify_text(s, "\nstep ");
    pump_verify_measure(s, pump_verify_call_step);
    PUMP_VERIFY_CALL(pump_monitor_why, &s->monitor, &why);
    pump_verify_word(s, (uint32_t)why.severity);
    pump_verify_end(s);
}
#endif

/* Keeps the value at this place in a row. */
static inline void pump_verify_keep(pump_verify_session *s, int32_t place, pump_verify_value value)
{
#if defined(PUMP_N_CONTEXT)
    if (place >= PUMP_N_INPUTS) {
        s->context[place - PUMP_N_INPUTS] = value;
        return;
    }
#endif
#if defined(PUMP_REDUCES)
    if (place == 0)
        PUMP_VERIFY_CALL(pump_stream_reset_i16, s->x);
    s->sample[place % PUMP_N_CHANNELS] = value;
    if ((place + 1) % PUMP_N_CHANNELS == 0)
        (void)PUMP_VERIFY_CALL(pump_push_i16, s->x, s->sample);
#else
    s->x[place] = value;
#endif
}

/* Answers `edgeelm verify` until port->read returns -1. It overwrites x[PUMP_VERIFY_LENGTH], for which you can lend the
 * queue's window while no samples are taken; or its stream, if the header has PUMP_REDUCES. */
#if defined(PUMP_NO_WEIGHTS)
static inline void pump_verify(const pump_model *model, const pump_port *port, pump_verify_input x[])
#else
static inline void pump_verify(const pump_port *port, pump_verify_input x[])
#endif
{
    pump_verify_session s;
    uint32_t word = 0;
    int32_t n_values = 0;

    memset(&s, 0, sizeof s);
#if defined(PUMP_NO_WEIGHTS)
    s.model = model;
#endif
    s.port = port;
    s.x = x;
    /* The bits of each value come in hexadecimal, and end with a comma. So a request is never mistaken for a value. */
    for (int byte = port->read(); byte >= 0; byte = port->read()) {
        if ((byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f')) {
            word = (word << 4) | (uint32_t)(byte <= '9' ? byte - '0' : byte - 'a' + 10);
            continue;
        }
        if (byte == ',' && n_values < PUMP_VERIFY_VALUES) {
            const uint16_t half = (uint16_t)word;
            pump_verify_value value;
            memcpy(&value, sizeof value == sizeof half ? (const void *)&half : (const void *)&word, sizeof value);
            pump_verify_keep(&s, n_values, value);
            pump_verify_note(&s, word);
            n_values++;
        } else {
            n_values = 0;
        }
        word = 0;
        if (byte == '?')
            pump_verify_hello(&s);
        if (byte == 'P')
            pump_verify_predict(&s);
#if defined(PUMP_SENSOR_FAULT)
        if (byte == 'S')
            pump_verify_step(&s);
#endif
    }
}

#endif
