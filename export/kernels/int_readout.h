/* out += activation(z) * beta, for `count` neurons from `first` on. */
ELM_INLINE void elm_add_neurons(const int32_t z[], int first, int count, int32_t out[])
{
#if ELM_IN_REGISTERS
    int32_t total[ELM_N_READOUT];
    ELM_EACH_OUTPUT
    for (int k = 0; k < ELM_N_READOUT; k++) total[k] = out[k];
#else
    int32_t *total = out;
#endif
    for (int j = first; j < first + count; j++) {
        const int32_t sum = *z++;
        if (elm_silent(j, sum)) continue;
        const int32_t h = elm_activate(j, sum);
        ELM_EACH_OUTPUT
        for (int k = 0; k < ELM_N_READOUT; k++) total[k] = elm_add_product(total[k], h, ELM_INT16(elm_beta[j][k]));
    }
#if ELM_IN_REGISTERS
    ELM_EACH_OUTPUT
    for (int k = 0; k < ELM_N_READOUT; k++) out[k] = total[k];
#endif
}
