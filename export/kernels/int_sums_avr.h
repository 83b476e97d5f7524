/* Two 8-bit multiplies a weight. There are registers for two sums, so a block takes two passes. */
#define ELM_STEP(sum) \
    "lpm %[t], Z+\n" \
    "mul %A[x], %[t]\n add %A[" #sum "], r0\n adc %B[" #sum "], r1\n" \
    "adc %C[" #sum "], %[zero]\n adc %D[" #sum "], %[zero]\n" \
    "mulsu %B[x], %[t]\n sbc %D[" #sum "], %[zero]\n" \
    "add %B[" #sum "], r0\n adc %C[" #sum "], r1\n adc %D[" #sum "], %[zero]\n"
#define ELM_FEATURE "ld %A[x], X+\n ld %B[x], X+\n" ELM_STEP(a) ELM_STEP(b)
ELM_KERNEL void elm_add_half(uint32_t sum[], const int16_t q[], const uint8_t *w)
{
    uint16_t x, count = ELM_N_PAIRS;
    uint8_t t, zero;
    __asm__ volatile("clr %[zero]\n"
                     "1:" ELM_FEATURE ELM_FEATURE
                     "adiw r30, 4\n subi %A[count], 1\n sbci %B[count], 0\n brne 1b\n clr r1"
                     : [a] "+r"(sum[0]), [b] "+r"(sum[1]), "+x"(q), "+z"(w), [count] "+d"(count), [x] "=&a"(x),
                       [t] "=&a"(t), [zero] "=&r"(zero)
                     :
                     : "memory");
}

ELM_INLINE void elm_add_pairs(uint32_t sum[], const int16_t q[], const uint8_t *w)
{
    elm_add_half(sum, q, w);
    elm_add_half(sum + 2, q, w + 4);
}
