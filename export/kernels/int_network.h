#define ELM_BATCH (ELM_N_BLOCKS < 8 ? 4 * ELM_N_BLOCKS : 32)

/* out[ELM_N_READOUT] = activation(q * W + b) * beta + intercept. Neurons go into the outputs a batch at a time, so
 * the stack does not grow with the hidden layer. */
ELM_FUNCTION void elm_network(const int16_t q[], int32_t out[])
{
    uint32_t excess = 0;
    for (int i = 0; i < ELM_N_FEATURES; i++) excess += (uint32_t)((int32_t)q[i] * 128);
    for (int k = 0; k < ELM_N_READOUT; k++) out[k] = ELM_INT32(elm_intercept[k]);
    for (int first = 0; first < ELM_N_HIDDEN; first += ELM_BATCH) {
        const int count = ELM_N_HIDDEN % ELM_BATCH && first + ELM_BATCH > ELM_N_HIDDEN ? ELM_N_HIDDEN - first : ELM_BATCH;
        int32_t z[ELM_BATCH];
        for (int k = 0; k < count; k += 4) elm_block_sums(q, (first + k) >> 2, excess, z + k);
        elm_add_neurons(z, first, count, out);
    }
}
