/* Instructions that give the same results faster. ELM_PORTABLE turns them off. */
#if !defined(ELM_PORTABLE) && defined(__GNUC__) && defined(__ARM_FEATURE_SIMD32) && !defined(__ARM_BIG_ENDIAN)
#define ELM_ARM_DSP
#elif !defined(ELM_PORTABLE) && defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)
#define ELM_AVR_MUL
#endif

/* total + floor(wide * narrow / 65536). Here and below, >> is taken to keep the sign, as it does in every compiler. */
ELM_INLINE int32_t elm_add_product(int32_t total, int32_t wide, int16_t narrow)
{
#if defined(ELM_ARM_DSP)
    __asm__("smlawb %0, %1, %2, %3" : "=r"(total) : "r"(wide), "r"(narrow), "r"(total));
    return total;
#elif defined(__AVR__) || defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__) || defined(ELM_PORTABLE)
    /* No 64-bit product here: multiply the two halves. */
    return total + ((int32_t)(int16_t)(wide >> 16) * narrow + ((int32_t)(uint16_t)wide * narrow >> 16));
#else
    return total + (int32_t)((int64_t)wide * (int32_t)(narrow * INT32_C(65536)) >> 32);
#endif
}
