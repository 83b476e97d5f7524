/* The fields of the 16 bits that describe a counting kernel. */
ELM_INLINE int elm_raised_tap(unsigned code, unsigned which) /* of its three taps that weigh 2 */
{
    return (int)(uint8_t)(((code >> (3u * which)) & 7u) + which);
}

ELM_INLINE int elm_n_thresholds(unsigned code) { return (int)(uint8_t)((code >> 9) & 7u); }
ELM_INLINE int elm_has_largest(unsigned code) { return (int)(uint8_t)((code >> 12) & 1u); }
ELM_INLINE int elm_has_smallest(unsigned code) { return (int)(uint8_t)((code >> 13) & 1u); }
ELM_INLINE int32_t elm_threshold_unit(unsigned code) { return INT32_C(1) << (2u * (code >> 14)); }
