/* A healthy machine shows one class for months, which must not outweigh the others. So a class that has more than its
 * share of the memory{{ " ages nothing, and" if learning.forgets }} is learned only while it is missed more often than in training.
 * Returns whether to learn the row. */
ELM_FUNCTION int elm_balance(elm_state *s, const float target[], const float error[]{{ ", float squared_error" if learning.forgets }})
{
    int own = 0;
    int best = 0;
    for (int k = 1; k < ELM_N_TARGETS; k++) {
        own = (target[k] > target[own]) ? k : own;
        best = ((target[k] - error[k]) > (target[best] - error[best])) ? k : best;
    }
    const int is_full = (int)(s->class_share[own] > ELM_FLOAT(elm_most_share[own]));
{% if learning.forgets %}
    if (s->repeats < 1.0f) { /* an idle machine's one point says nothing about its class */
{% else %}
    if (is_full != 0) {
{% endif %}
        s->class_misses[own] += ELM_RECENT * (((best != own) ? 1.0f : 0.0f) - s->class_misses[own]);
    }
    if ((is_full != 0) && (s->class_misses[own] <= ELM_FLOAT(elm_tolerable_misses[own]))) {
        return 0;
    }
{% if learning.forgets %}
    if (is_full != 0) {
        return 1;
    }
    elm_forget(s, squared_error);
    const float part = {{ (1 - learning.forgetting) | float_literal }}; /* of the memory, which this row takes */
{% else %}
    const float part = s->d[0] / (1.0f + s->d[0]); /* of the memory, which holds 1 / d[0] rows before this one */
{% endif %}
    for (int k = 0; k < ELM_N_TARGETS; k++) {
        s->class_share[k] -= part * s->class_share[k];
    }
    s->class_share[own] += part;
    return 1;
}
