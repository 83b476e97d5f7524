/* z = q * W + start for `count` neurons, rounded up to whole blocks. */
ELM_LAYER void elm_sums(const int16_t q[], int block, int count, uint32_t start, uint32_t z[])
{
    const int last = block + (count - 1) / 4;
    for (int n = block; n <= last; n++) {
        uint32_t sum[4] = {start, start, start, start};
        elm_add_block(sum, q, n);
        z[0] = sum[0];
        z[1] = sum[1];
        z[2] = sum[2];
        z[3] = sum[3];
        z += 4;
    }
}

/* out[ELM_N_READOUT] = activation(q * W + b) * beta + intercept. Neurons go into the outputs a batch at a time, so
 * the stack does not grow with the hidden layer. */
ELM_FUNCTION void elm_network(const int16_t q[], int32_t out[])
{
    const uint32_t start = elm_start(q);
    /* volatile, or the compiler would link a few hundred bytes of memcpy() for this */
    for (int k = 0; k < ELM_N_READOUT; k++) {
        ((volatile int32_t *)out)[k] = elm_intercept_at(k);
    }
    for (int first = 0; first < ELM_N_HIDDEN; first += ELM_BATCH) {
        const int left = ELM_N_HIDDEN - first;
        const int count = ELM_N_HIDDEN % ELM_BATCH != 0 && left < ELM_BATCH ? left : ELM_BATCH;
        uint32_t z[ELM_BATCH];
        elm_sums(q, first >> 2, count, start, z);
        elm_add_neurons(z, first, count, out);
    }
}
