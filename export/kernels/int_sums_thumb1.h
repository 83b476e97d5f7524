/* Thumb-1 multiplies in eight registers only, and compilers spill them. Here each weight takes three instructions. */
#define ELM_STEP(sum, offset) "ldrb %[t], [%[w], #" #offset "]\n muls %[t], %[x], %[t]\n add %[" #sum "], %[t]\n"
ELM_INLINE void elm_add_pairs(uint32_t sum[], const int16_t q[], const uint8_t *w)
{
    int32_t x, t, i = -4 * ELM_N_PAIRS;
    __asm__ volatile(".syntax unified\n"
                     "1: ldrsh %[x], [%[end], %[i]]\n adds %[i], #2\n"
                     ELM_STEP(a, 0) ELM_STEP(b, 1) ELM_STEP(c, 4) ELM_STEP(d, 5)
                     "ldrsh %[x], [%[end], %[i]]\n"
                     ELM_STEP(a, 2) ELM_STEP(b, 3) ELM_STEP(c, 6) ELM_STEP(d, 7)
                     "adds %[w], #8\n adds %[i], #2\n bne 1b"
                     : [a] "+r"(sum[0]), [b] "+r"(sum[1]), [c] "+r"(sum[2]), [d] "+r"(sum[3]), [w] "+&l"(w),
                       [i] "+&l"(i), [x] "=&l"(x), [t] "=&l"(t)
                     : [end] "l"(q + 2 * ELM_N_PAIRS)
                     : "cc", "memory");
}
