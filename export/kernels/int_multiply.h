/* Instructions that give the same results faster. ELM_PORTABLE turns them off, and so does -O0, which leaves
 * them too few registers. */
#if defined(ELM_PORTABLE) || !defined(__GNUC__) || !defined(__OPTIMIZE__)
#elif defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define ELM_ARM_DSP
#elif defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__)
#define ELM_THUMB1
#elif defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)
#define ELM_AVR_MUL
#endif

/* total + floor(wide * narrow / 65536). Here and below, >> is taken to keep the sign, as it does in every compiler. */
ELM_INLINE int32_t elm_add_product(int32_t total, int32_t wide, int16_t narrow)
{
#if defined(ELM_ARM_DSP)
    __asm__("smlawb %0, %1, %2, %3" : "=r"(total) : "r"(wide), "r"(narrow), "r"(total));
    return total;
#elif defined(ELM_AVR_MUL)
    /* The unsigned product, byte by byte, and then a correction for each negative factor. */
    uint8_t low, zero;
    __asm__("clr %2\n mul %A3, %A4\n mov %1, r1\n"
            "mul %B3, %A4\n add %1, r0\n adc %A0, r1\n adc %B0, %2\n adc %C0, %2\n adc %D0, %2\n"
            "mul %A3, %B4\n add %1, r0\n adc %A0, r1\n adc %B0, %2\n adc %C0, %2\n adc %D0, %2\n"
            "mul %C3, %A4\n add %A0, r0\n adc %B0, r1\n adc %C0, %2\n adc %D0, %2\n"
            "mul %B3, %B4\n add %A0, r0\n adc %B0, r1\n adc %C0, %2\n adc %D0, %2\n"
            "mul %D3, %A4\n add %B0, r0\n adc %C0, r1\n adc %D0, %2\n"
            "mul %C3, %B4\n add %B0, r0\n adc %C0, r1\n adc %D0, %2\n"
            "mul %D3, %B4\n add %C0, r0\n adc %D0, r1\n clr r1\n"
            "tst %B4\n brpl 1f\n sub %A0, %A3\n sbc %B0, %B3\n sbc %C0, %C3\n sbc %D0, %D3\n"
            "1: tst %D3\n brpl 2f\n sub %C0, %A4\n sbc %D0, %B4\n"
            "2:"
            : "+&r"(total), "=&r"(low), "=&r"(zero)
            : "r"(wide), "r"(narrow));
    return total;
#elif defined(__AVR__) || (defined(__thumb__) && !defined(__thumb2__)) || defined(ELM_PORTABLE)
    /* A 64-bit product would be a library call, so multiply the two halves. */
    return total + ((int32_t)(int16_t)(wide >> 16) * narrow + ((int32_t)(uint16_t)wide * narrow >> 16));
#else
    return total + (int32_t)((int64_t)wide * (int32_t)(narrow * INT32_C(65536)) >> 32);
#endif
}
