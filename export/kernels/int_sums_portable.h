ELM_INLINE void elm_add_pair(uint32_t sum[], const int16_t **q, const uint8_t **w)
{
    const int32_t first = (*q)[0], second = (*q)[1];
    const uint8_t *weights = *w;
    sum[0] += (uint32_t)(first * ELM_UINT8(weights[0]) + second * ELM_UINT8(weights[2]));
    sum[1] += (uint32_t)(first * ELM_UINT8(weights[1]) + second * ELM_UINT8(weights[3]));
    sum[2] += (uint32_t)(first * ELM_UINT8(weights[4]) + second * ELM_UINT8(weights[6]));
    sum[3] += (uint32_t)(first * ELM_UINT8(weights[5]) + second * ELM_UINT8(weights[7]));
    *q += 2;
    *w += 8;
#if defined(__GNUC__) && defined(__riscv)
    /* Keeps the compiler from starting later pairs early, and then running out of registers. */
    __asm__ volatile("" : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3]) : : "memory");
#endif
}
