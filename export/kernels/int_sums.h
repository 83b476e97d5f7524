/* The sums are unsigned, so that they may wrap on the way: the final values fit int32 for every input. */
#if defined(ELM_ARM_DSP)

/* sum[0] and sum[1] += two features times their weights, which share one word. */
ELM_INLINE void elm_add_word(uint32_t sum[], uint32_t features, uint32_t weights)
{
    uint32_t pair;
    __asm__("uxtb16 %2, %4\n\t"
            "smlad %0, %2, %3, %0\n\t"
            "uxtb16 %2, %4, ror #8\n\t"
            "smlad %1, %2, %3, %1"
            : "+r"(sum[0]), "+r"(sum[1]), "=&r"(pair)
            : "r"(features), "r"(weights));
}

ELM_INLINE void elm_add_pair(uint32_t sum[], const int16_t q[], const uint8_t w[])
{
    uint32_t features;
    uint64_t weights;
    __builtin_memcpy(&features, q, sizeof features);
    __asm__("ldrd %Q0, %R0, %1" : "=r"(weights) : "m"(*(const uint8_t(*)[8])w));
    elm_add_word(sum, features, (uint32_t)weights);
    elm_add_word(sum + 2, features, (uint32_t)(weights >> 32));
}

#endif

ELM_INLINE uint32_t elm_add_weight(uint32_t sum, int16_t feature, const uint8_t *w)
{
#if defined(ELM_AVR_MUL)
    uint8_t weight = ELM_UINT8(*w);
    __asm__("mul %A1, %2\n\t"
            "add %A0, r0\n\t"
            "adc %B0, r1\n\t"
            "adc %C0, %3\n\t"
            "adc %D0, %3\n\t"
            "mulsu %B1, %2\n\t"
            "sbc %D0, %3\n\t"
            "add %B0, r0\n\t"
            "adc %C0, r1\n\t"
            "adc %D0, %3\n\t"
            "clr r1"
            : "+&r"(sum)
            : "a"(feature), "a"(weight), "r"((uint8_t)0));
    return sum;
#else
    return sum + (uint32_t)((int32_t)feature * ELM_UINT8(*w));
#endif
}

#if !defined(ELM_ARM_DSP)

ELM_INLINE void elm_add_pair(uint32_t sum[], const int16_t q[], const uint8_t w[])
{
    sum[0] = elm_add_weight(sum[0], q[0], w + 0);
    sum[1] = elm_add_weight(sum[1], q[0], w + 1);
    sum[2] = elm_add_weight(sum[2], q[0], w + 4);
    sum[3] = elm_add_weight(sum[3], q[0], w + 5);
    sum[0] = elm_add_weight(sum[0], q[1], w + 2);
    sum[1] = elm_add_weight(sum[1], q[1], w + 3);
    sum[2] = elm_add_weight(sum[2], q[1], w + 6);
    sum[3] = elm_add_weight(sum[3], q[1], w + 7);
}

#endif

/* z[0..3] = q * W + b for one block of four neurons. `excess` is what the 128 in each stored weight adds. */
ELM_INLINE void elm_block_sums(const int16_t q[], int block, uint32_t excess, int32_t z[])
{
    const uint8_t *w = elm_W[block];
    uint32_t sum[4];
    ELM_UNROLL(4)
    for (int k = 0; k < 4; k++) sum[k] = (uint32_t)ELM_INT32(elm_b[4 * block + k]) - excess;
    ELM_EACH_PAIR
    for (int pair = 0; pair < ELM_N_FEATURES / 2; pair++, q += 2, w += 8) elm_add_pair(sum, q, w);
    ELM_UNROLL(4)
    for (int k = 0; k < 4; k++) z[k] = (int32_t)(ELM_N_FEATURES % 2 ? elm_add_weight(sum[k], *q, w + k) : sum[k]);
}
