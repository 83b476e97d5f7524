/* `call` reaches every function that a learning program needs, and owns the state, so the report counts them all.
 * For a header that takes counts, this file is learn_i16.c. */
#include "calls.h"

#define MOST_STEPS 1000u
#if ELM_MACRO(BLANK)
#define READY ELM(ready)(&state)
#else
#define READY 1
#endif
#if ELM_TAKES_COUNTS
#define OF_X(name) ELM(name##_i16)
#define X COUNTS
static count_row x;

static void load(size_t row, int softer)
{
    load_counts(&x, row, softer);
}
#else
#define OF_X(name) ELM(name)
#define X FLOATS
static float x[ELM_ROW_VALUES];

static void load(size_t row, int softer)
{
    LOAD_ROW(x, x_rows, row);
    for (size_t i = 0; softer != 0 && i < ELM_MACRO(N_INPUTS); i++)
        x[i] *= 1.0f - (float)softer / 64.0f;
}
#endif

enum action { LEARN, LEARN_SCORES, PREDICT, MONITOR, WHY, INIT, SAVE, RESTORE };

struct request {
    enum action action;
    const void *x;
    size_t size; /* or a class */
};

static ELM(state) state;
#if ELM_IS_MONITORED
static ELM(monitor) monitor;
#endif
static struct request request = {INIT, &x, 0};

int call(const void *in, void *out)
{
    const struct request *asked = in;

    switch (asked->action) {
#if ELM_IS_CLASSIFIER
    case LEARN: return OF_X(learn_class)(&state, X(asked->x), (int)asked->size);
    case LEARN_SCORES: return OF_X(learn)(&state, X(asked->x), out);
#else
    case LEARN: return OF_X(learn)(&state, X(asked->x), out);
#endif
    case PREDICT: return OF_X(predict_with)(&state, X(asked->x), out);
#if ELM_IS_MONITORED
    case MONITOR: return OF_X(monitor_step_with)(&monitor, &state, X(asked->x));
    case WHY: ELM(monitor_why)(&monitor, out); return 0;
#endif
    case INIT: ELM(init)(&state); return 0;
    case SAVE: return ELM(save)(&state, out, asked->size);
    default: return ELM(restore)(&state, out, asked->size);
    }
}

/* The lesson of edgeelm/firmware/trials.py: the classes in turn, or what the trained model gives the row before. */
static void make_target(size_t row, float target[])
{
#if ELM_IS_CLASSIFIER
    (void)target;
    request.size = row % ELM_MACRO(N_CLASSES);
#else
    float f[ELM_MACRO(N_FEATURES)];
    load(row ? row - 1 : 0, 0);
    OF_X(features)(X(&x), f);
    ELM(network)(f, target);
#endif
}

int main(void)
{
    static float target[ELM_MACRO(N_TARGETS)];
    static float y[ELM_MACRO(N_TARGETS) + ELM_MACRO(N_OUTPUTS)];

    call(&request, NULL);
    request.action = LEARN;
    /* A blank detector goes through the rows, a little softer or louder each time, until it is ready. */
    for (size_t step = 0; step < n_rows || (!READY && step < MOST_STEPS); step++) {
        const size_t row = step % n_rows;
        make_target(row, target);
        load(row, step >= n_rows ? (int)(step % 17) : 0);
        board_report_int("learned", board_measure("learn", call, &request, target));
    }
#if !ELM_TAKES_COUNTS
    board_fill_with_infinity(x, ELM_MACRO(N_INPUTS));
    board_report_int("bad_lesson", call(&request, target));
#endif

    for (size_t row = 0; row < n_rows; row++) {
        load(row, 0);
#if ELM_IS_MONITORED
        request.action = MONITOR;
        board_measure("judge", call, &request, y);
#endif
        request.action = PREDICT;
        board_measure(ELM_IS_MONITORED ? "predict_with" : "judge", call, &request, y);
        board_report("learned_y", y, ELM_MACRO(N_OUTPUTS) * sizeof(float));
    }
    board_report_int("state_bytes", sizeof state);
    return 0;
}
