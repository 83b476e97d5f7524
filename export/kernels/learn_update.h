ELM_INLINE float elm_larger(float a, float b)
{
    return (a > b) ? a : b;
}

/* The bits of the largest magnitude, among which NaN is largest of all. -ffast-math cannot argue with bits. */
ELM_FUNCTION uint32_t elm_farthest_bits(const float values[], int count)
{
    uint32_t farthest = 0u;
    for (int i = 0; i < count; i++) {
        uint32_t bits;
        (void)memcpy((void *)&bits, (const void *)&values[i], sizeof bits);
        bits &= 0x7fffffffu;
        farthest = (bits > farthest) ? bits : farthest;
    }
    return farthest;
}

/* Whether no value is NaN or beyond +-limit. */
ELM_INLINE int elm_all_within(const float values[], int count, float limit)
{
    return (elm_farthest_bits(values, count) <= elm_bits(limit)) ? 1 : 0;
}

/* Learning works about the trained intercept, so that a large offset in a target costs no precision. */
ELM_INLINE float elm_centre(int k)
{
    return k < ELM_N_READOUT ? elm_intercept_at(k) : 0.0f;
}

/* out[ELM_N_TARGETS] = [1, h] * s->change + h * elm_beta */
ELM_FUNCTION void elm_read_out(const elm_state *s, const float h[], float out[])
{
    for (int k = 0; k < ELM_N_TARGETS; k++) {
        float sum = s->change[0][k];
        for (int j = 0; j < ELM_N_HIDDEN; j++) {
            sum = elm_multiply_add(sum, h[j], s->change[j + 1][k] + (k < ELM_N_READOUT ? elm_beta_at(j, k) : 0.0f));
        }
        out[k] = sum;
    }
}

ELM_FUNCTION void elm_network_with(const elm_state *s, const float f[], float out[])
{
    float h[ELM_PADDED(ELM_N_HIDDEN)];
    elm_hidden(f, h);
    elm_read_out(s, h, out);
    for (int k = 0; k < ELM_N_TARGETS; k++) {
        out[k] += elm_centre(k);
    }
}

/* Bierman's update of U and D for the row [one, h], and then change += gain * error. */
ELM_FUNCTION void elm_update(elm_state *s, float one, const float h[], const float error[])
{
    float gain[ELM_N_TERMS], *u = s->u;
    float gained = 0.0f, before = 1.0f; /* before = 1 / (1 + gained) */
    for (int j = 0; j < ELM_N_TERMS; u += j++) {
        float f = j ? h[j - 1] + u[0] * one : one;
        for (int i = 1; i < j; i++) {
            f += u[i] * h[i - 1];
        }
        const float v = s->d[j] * f, step = f * before;
        for (int i = 0; i < j; i++) {
            const float old = u[i];
            u[i] = old - gain[i] * step;
            gain[i] += old * v;
        }
        gain[j] = v;
        /* Late in life f * v is far below 1. Summing it apart from the 1, and subtracting, keeps its digits. */
        const float after = 1.0f / (1.0f + (gained + f * v)), share = f * v * after;
        s->d[j] = share < 0.5f ? s->d[j] - s->d[j] * share : s->d[j] * ((1.0f + gained) * after);
        gained += f * v;
        before = after;
    }
    for (int j = 0; j < ELM_N_TERMS; j++) {
        const float weight = gain[j] * before;
        for (int k = 0; k < ELM_N_TARGETS; k++) {
            s->change[j][k] = elm_multiply_add(s->change[j][k], weight, error[k]);
        }
    }
}
