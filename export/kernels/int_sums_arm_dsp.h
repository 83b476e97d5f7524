/* One word holds two neurons' weights for two features, and SMLAD does two multiply-adds at once. */
ELM_INLINE void elm_add_pair(uint32_t sum[], const int16_t **q, const uint8_t **w)
{
    uint32_t features, halves;
    uint64_t words;
    __asm__ volatile("ldr    %[features], [%[q]], #4\n"
                     "ldrd   %Q[words], %R[words], [%[w]], #8\n"
                     "uxtb16 %[halves], %Q[words]\n"
                     "smlad  %[a], %[halves], %[features], %[a]\n"
                     "uxtb16 %[halves], %Q[words], ror #8\n"
                     "smlad  %[b], %[halves], %[features], %[b]\n"
                     "uxtb16 %[halves], %R[words]\n"
                     "smlad  %[c], %[halves], %[features], %[c]\n"
                     "uxtb16 %[halves], %R[words], ror #8\n"
                     "smlad  %[d], %[halves], %[features], %[d]"
                     : [a] "+r"(sum[0]), [b] "+r"(sum[1]), [c] "+r"(sum[2]), [d] "+r"(sum[3]), [q] "+r"(*q),
                       [w] "+r"(*w), [features] "=&r"(features), [halves] "=&r"(halves), [words] "=&r"(words)
                     :
                     : "memory");
}
