ELM_FUNCTION uint32_t elm_hash(uint32_t hash, const float values[], int count)
{
    uint32_t mixed = hash;
    for (int i = 0; i < count; i++) {
        mixed = (mixed ^ (mixed >> 15) ^ elm_bits(values[i])) * 16777619UL; /* the prime of the FNV hash */
    }
    return mixed;
}

/* Hashes the first rows that the device learns. Two devices never meet the same rows, so `edgeelm merge` can tell when
 * it is given two states of one device, whose common rows would count twice. */
ELM_FUNCTION void elm_take_fingerprint(elm_state *s, const float f[], const float target[])
{
    const uint32_t lengths[{{ fingerprint_rows | length }}] = {{ "{" }}{{ fingerprint_rows | join("u, ") }}u{{ "}" }};
    for (int i = 0; i < {{ fingerprint_rows | length }}; i++) {
        if (s->fingerprinted < lengths[i]) {
            s->fingerprint[i] = elm_hash(elm_hash(s->fingerprint[i], f, ELM_N_FEATURES), target, ELM_N_TARGETS);
        }
    }
    elm_count(&s->fingerprinted);
}
