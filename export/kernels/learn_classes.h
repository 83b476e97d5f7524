/* Learns that x belongs to a class. An index from ELM_N_CLASSES up to ELM_N_SLOTS - 1 teaches a new one, which has no
 * label. Returns as elm_learn does, and ELM_BAD_INPUT also for an index out of range. */
{% call entry("learn_class", "elm_state *s, const float x[], int class_index") %}
    float target[ELM_N_SLOTS];
    if (class_index < 0 || class_index >= ELM_N_SLOTS) {
        return ELM_BAD_INPUT;
    }
    for (int k = 0; k < ELM_N_SLOTS; k++) {
        target[k] = k == class_index ? 1.0f : 0.0f;
    }
    return elm_learn{{ suffix }}(s, x, target);
{% endcall %}


/* A spare slot's read-out stays exactly 0 until it is taught. */
ELM_INLINE int elm_in_use(const elm_state *s, int slot)
{
    return slot < ELM_N_CLASSES || (elm_bits(s->change[0][slot]) << 1) != 0u;
}

/* Like elm_predict, with what s has learned. y has one score a slot, and a slot that was never taught cannot win. */
{% call entry("predict_with", "const elm_state *s, const float x[], float y[ELM_N_SLOTS]") %}
    float f[ELM_N_FEATURES];
    if (elm_features{{ suffix }}(x, f) < 0) {
        return ELM_BAD_INPUT;
    }
    elm_network_with(s, f, y);
    if (!elm_all_finite(y, ELM_N_SLOTS)) {
        return ELM_BAD_INPUT;
    }
    int best = 0;
    for (int k = 1; k < ELM_N_SLOTS; k++) {
        if (y[k] > y[best] && elm_in_use(s, k)) {
            best = k;
        }
    }
    return best;
{% endcall %}


/* Like elm_predict_with, but writes probabilities. They keep the calibration that training found. */
{% call entry("predict_proba_with", "const elm_state *s, const float x[], float p[ELM_N_SLOTS]") %}
    const int best = elm_predict_with{{ suffix }}(s, x, p);
    if (best < 0) {
        return best;
    }
    const float highest = p[best];
    float total = 0.0f;
    for (int k = 0; k < ELM_N_SLOTS; k++) {
        total += p[k] = elm_in_use(s, k) ? elm_exp2((p[k] - highest) * (1.442695f / ELM_TEMPERATURE)) : 0.0f;
    }
    for (int k = 0; k < ELM_N_SLOTS; k++) {
        p[k] /= total;
    }
    return best;
{% endcall %}

