/* Starting afresh has two phases. The first ELM_SITE_ROWS rows only measure each feature's centre and gain. Meanwhile
 * s->gain holds summed squares, s->still_features the row before, and the first two rows of s->change each feature's
 * lowest and highest value. Those stay out of the sums, so that an early glitch cannot set the scale.
 * Then the read-out learns from nothing, and the threshold with it. */
ELM_INLINE int elm_is_scaling(const elm_state *s)
{
    return ((s->site_rows != 0u) && (s->site_rows <= ELM_SITE_ROWS)) ? 1 : 0;
}

/* 1 once the detector can judge: always, unless it is blank or has started afresh and still needs healthy data. */
ELM_PUBLIC int elm_ready(const elm_state *s)
{
    return ((s->site_rows == 0u) || (s->scored >= ELM_SITE_SCORES)) ? 1 : 0;
}

/* Drops all that was trained and learned. elm_learn_normal then finds this machine's own scaling, normal and
 * threshold. Until elm_ready, the functions that judge return ELM_NOT_READY. */
ELM_PUBLIC void elm_start_afresh(elm_state *s)
{
    (void)memset(s, 0, sizeof *s);
    s->slack = ELM_MAX_SLACK; /* the ceilings on D are those of rows that it no longer has */
    for (int j = 0; j < ELM_N_TERMS; j++) {
        s->d[j] = (j == 0) ? {{ (1 / site.needed) | float_literal }} : ELM_FRESH_D;
    }
    s->threshold = ELM_THRESHOLD;
    s->reach = 1.0f;
    s->site_rows = 1u;
}

/* One over feature i's deviation so far. */
ELM_FUNCTION float elm_gain_so_far(const elm_state *s, int i)
{
    float least = {{ read.least_deviation("i") }};
{% if site.least.min() < 0 %}
    if (least < 0.0f) { /* a mean counts beside the RMS: about exp(the next feature) */
        const float octaves = s->centre[(i + 1) % ELM_N_FEATURES] * 1.442695f;
        const float bits = (127.0f - elm_larger(-50.0f, -elm_larger(-50.0f, octaves))) * 8388608.0f;
        least = elm_from_bits((uint32_t)bits);
    }
{% endif %}
    const float variance = elm_larger(s->gain[i] / ((float)s->site_rows - 3.0f), least * least);
    const float size = elm_size(s->centre[i]);
    return (variance > 1e-30f) ? elm_inverse_root(variance) : (1.0f / (ELM_STEADY * ((size > 1e-12f) ? size : 1.0f)));
}

ELM_FUNCTION void elm_end_scaling(elm_state *s)
{
    for (int i = 0; i < ELM_N_FEATURES; i++) {
        s->gain[i] = elm_gain_so_far(s, i);
        s->change[0][i] = -elm_centre(i);
        for (int j = 0; j < ELM_N_HIDDEN; j++) {
            s->change[j + 1][i] = -elm_beta_at(j, i);
        }
    }
    s->still_features[0] = 2.0f * ELM_WILD;
}

ELM_FUNCTION int elm_learn_scaling(elm_state *s, const float f[])
{
    const uint32_t before = s->site_rows - 1u;
    float size = 0.0f;
    uint32_t moved = (before == 0u) ? UINT32_MAX : 0u; /* the bits that changed */
    if (elm_all_within(f, ELM_N_FEATURES, {{ rules.LARGEST | float_literal }}) == 0) {
        return ELM_BAD_INPUT;
    }
    for (int i = 0; i < ELM_N_FEATURES; i++) {
        moved |= elm_bits(f[i]) ^ elm_bits(s->still_features[i]);
        if (before >= {{ rules.GUARDED_AFTER }}u) {
            size = elm_larger(size, elm_size(f[i] - s->centre[i]) * elm_gain_so_far(s, i));
        }
    }
    if (elm_is_outlier(s, size * ELM_PER_FEATURE_LIMIT, 0) != 0) {
        return ELM_OUTLIER;
    }
    elm_count(&s->rows);
    if (moved == 0u) {
        return 0;
    }
    for (int i = 0; i < ELM_N_FEATURES; i++) {
        const float low = (before == 0u) ? f[i] : s->change[0][i];
        const float high = (before == 0u) ? f[i] : s->change[1][i];
        s->change[0][i] = (f[i] < low) ? f[i] : low;
        s->change[1][i] = elm_larger(f[i], high);
        s->still_features[i] = f[i];
        if (before >= 2u) {
            const float value = (f[i] > high) ? high : elm_larger(f[i], low);
            const float step = elm_difference(value, s->centre[i]);
            s->centre[i] += step / ((float)before - 1.0f);
            s->gain[i] += elm_size(step * elm_difference(value, s->centre[i]));
        }
    }
    s->site_rows++;
    if (elm_is_scaling(s) == 0) {
        elm_end_scaling(s);
    }
    return 0;
}

ELM_FUNCTION void elm_scale_on_site(const elm_state *s, float f[])
{
    if (s->site_rows != 0u) {
        for (int i = 0; i < ELM_N_FEATURES; i++) {
            f[i] = elm_difference(f[i], s->centre[i]) * s->gain[i];
        }
    }
}
