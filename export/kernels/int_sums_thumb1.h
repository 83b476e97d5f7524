/* Thumb-1 multiplies in eight registers only, and compilers spill them. Here each weight takes three instructions.
 * It needs nine registers, one more than GCC has at -Os with a frame pointer: define ELM_PORTABLE there. */
#define ELM_STEP(sum, offset) "ldrb %[t], [%[w], #" #offset "]\n muls %[t], %[x], %[t]\n add %[" #sum "], %[t]\n"
#if defined(__clang__)
#define ELM_ANY_REGISTER "+h" /* for clang, "r" means the low eight */
#else
#define ELM_ANY_REGISTER "+r"
#endif
ELM_INLINE void elm_add_pairs(uint32_t sum[], const int16_t q[], const uint8_t *w)
{
    int32_t x, t, i = -4 * ELM_N_PAIRS;
    __asm__ volatile(".syntax unified\n"
                     "1: ldrsh %[x], [%[end], %[i]]\n adds %[i], #2\n"
                     ELM_STEP(a, 0) ELM_STEP(b, 1) ELM_STEP(c, 4) ELM_STEP(d, 5)
                     "ldrsh %[x], [%[end], %[i]]\n"
                     ELM_STEP(a, 2) ELM_STEP(b, 3) ELM_STEP(c, 6) ELM_STEP(d, 7)
                     "adds %[w], #8\n adds %[i], #2\n bne 1b"
                     : [a] ELM_ANY_REGISTER(sum[0]), [b] ELM_ANY_REGISTER(sum[1]), [c] ELM_ANY_REGISTER(sum[2]),
                       [d] ELM_ANY_REGISTER(sum[3]), [w] "+&l"(w), [i] "+&l"(i), [x] "=&l"(x), [t] "=&l"(t)
                     : [end] "l"(q + 2 * ELM_N_PAIRS)
                     : "cc", "memory");
}
