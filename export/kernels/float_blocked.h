/* The neurons are taken in equal blocks of at most 16, whose sums stay in registers. Where floats are emulated in
 * software, unrolling would only cost flash. */
#define ELM_N_BLOCKS ((ELM_N_HIDDEN + 15) / 16)
#define ELM_BLOCK ((ELM_N_HIDDEN + ELM_N_BLOCKS - 1) / ELM_N_BLOCKS)
#if defined(__SOFTFP__) || defined(__AVR__) || (defined(__riscv) && !defined(__riscv_flen))
#define ELM_EACH_NEURON
#define ELM_EACH_OUTPUT
#elif ELM_N_READOUT > 12
#define ELM_EACH_NEURON ELM_UNROLL(16)
#define ELM_EACH_OUTPUT
#else
#define ELM_EACH_NEURON ELM_UNROLL(16)
#define ELM_EACH_OUTPUT ELM_UNROLL(12)
#endif

/* z = f * W for one block, from neuron `first` on. The last block may overlap the one before it, so that W needs no
 * padding. Returns the neuron that z[0] belongs to. */
ELM_INLINE int elm_block_sums(const float f[], int first, float z[])
{
    const int start = first + ELM_BLOCK > ELM_N_HIDDEN ? ELM_N_HIDDEN - ELM_BLOCK : first;
    float sum[ELM_BLOCK];
    ELM_EACH_NEURON
    for (int k = 0; k < ELM_BLOCK; k++) {
        sum[k] = elm_b_at(start + k);
    }
    for (int i = 0; i < ELM_N_FEATURES; i++) {
        const float *w = &elm_W[i][start];
        ELM_EACH_NEURON
        for (int k = 0; k < ELM_BLOCK; k++) {
#if defined(ELM_N_TARGETS) /* it learns */
            sum[k] = elm_multiply_add(sum[k], f[i], ELM_FLOAT(w[k]));
#else
            sum[k] += f[i] * ELM_FLOAT(w[k]);
#endif
        }
    }
    ELM_EACH_NEURON
    for (int k = 0; k < ELM_BLOCK; k++) {
        z[k] = sum[k];
    }
    return start;
}

/* h[ELM_N_HIDDEN] = activation(f * W + b) */
ELM_FUNCTION void elm_hidden(const float f[], float h[])
{
    for (int first = 0; first < ELM_N_HIDDEN; first += ELM_BLOCK) {
        elm_block_sums(f, first, h + (first + ELM_BLOCK > ELM_N_HIDDEN ? ELM_N_HIDDEN - ELM_BLOCK : first));
    }
    elm_activate_all(h);
}

/* out[ELM_N_READOUT] = activation(f * W + b) * beta + intercept. Both layers are fused: each block goes straight
 * into the outputs, so the hidden layer is never stored. */
ELM_FUNCTION void elm_network(const float f[], float out[])
{
    float total[ELM_N_READOUT], z[ELM_BLOCK];
    ELM_EACH_OUTPUT
    for (int k = 0; k < ELM_N_READOUT; k++) {
        total[k] = 0.0f;
    }
    int j = 0;
    while (j < ELM_N_HIDDEN) {
        const int start = elm_block_sums(f, j, z);
        for (; j < start + ELM_BLOCK; j++) {
            if (elm_silent(j, z[j - start])) {
                continue;
            }
            const float h = elm_activate(j, z[j - start]);
            ELM_EACH_OUTPUT
            for (int k = 0; k < ELM_N_READOUT; k++) {
                total[k] += h * elm_beta_at(j, k);
            }
        }
    }
    ELM_EACH_OUTPUT
    for (int k = 0; k < ELM_N_READOUT; k++) {
        out[k] = total[k] + elm_intercept_at(k);
    }
}
