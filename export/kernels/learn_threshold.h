/* Adds a healthy score to the histogram, whose bins are a quarter of an octave wide, and reads the threshold off it.
 * Scores below the first bin come from an idle machine, and would drag the threshold down. */
ELM_FUNCTION void elm_count_score(elm_state *s, float score)
{
    if (elm_bits(score) < ELM_LOWEST_BITS) {
        return;
    }
    const uint32_t above = (elm_bits(score) - (uint32_t)ELM_LOWEST_BITS) >> ELM_BIN_BITS;
    const float early = ELM_RECENCY / ((float)s->scored + ELM_RECENCY);
    const float rate = early > ELM_SLOWEST ? early : ELM_SLOWEST;
    float total = rate;
    for (int i = 0; i < ELM_N_BINS; i++) {
        total += s->shares[i] -= s->shares[i] * rate;
    }
    s->shares[above < (uint32_t)ELM_N_BINS ? above : (uint32_t)ELM_N_BINS - 1u] += rate;
    elm_count(&s->scored);
    if (s->scored < ((s->site_rows != 0u) ? ELM_SITE_SCORES : ELM_SCORES_NEEDED)) {
        return;
    }

    /* On site, a tail of few scores is mostly luck. So the threshold is read further down, and raised. */
    const float seen = (s->site_rows != 0u) ? (ELM_TAIL_ROWS / (float)s->scored) : 0.0f;
    const float ratio = elm_larger(1.0f, seen * (1.0f / ELM_FALSE_ALARM_RATE));
    float wanted = ELM_FALSE_ALARM_RATE * ratio * total;
    uint32_t bin = ELM_N_BINS - 1;
    while (bin > 0u && s->shares[bin] < wanted) {
        wanted -= s->shares[bin--];
    }
    const float within = s->shares[bin] > wanted ? 1.0f - wanted / s->shares[bin] : 0.0f;
    const uint32_t offset = (bin << ELM_BIN_BITS) + (uint32_t)(within * (float)(1UL << ELM_BIN_BITS));
    s->threshold = elm_from_bits((uint32_t)ELM_LOWEST_BITS + offset);
    if (ratio > 1.0f) {
        s->threshold *= ratio * elm_inverse_root(ratio * elm_inverse_root(ratio)); /* ratio to the power of 3/4 */
    }
}

/* Counts the row's score, and returns whether to learn it. A frozen sensor teaches nothing. An idle machine would
 * collapse the threshold, so its scores do not count, and it is learned only while it is near an alarm. */
ELM_FUNCTION int elm_wants_normal(elm_state *s, const float f[], const float error[], int stuck)
{
    const int moved = elm_follow_standstill(s, f);
    float score = 0.0f;
    for (int k = 0; k < ELM_N_FEATURES; k++) {
        score += elm_weight_at(k) * error[k] * error[k];
    }
    if (s->repeats >= ELM_SETTLED) {
        if ((moved == 0) || (stuck != 0)) {
            return 0;
        }
        if (elm_ready(s) != 0) {
            return (score > (ELM_NEAR_ALARM * s->threshold)) ? 1 : 0;
        }
    }
    elm_count_score(s, score);
    return 1;
}
