ELM_PROCESSORS
/* Constants stay in flash. On AVR that takes an attribute, and an instruction of its own to read them. */
#if defined(__AVR__)
#include <avr/pgmspace.h>
#define ELM_FLASH PROGMEM
#define ELM_FLOAT(constant) pgm_read_float(&(constant))
#define ELM_INT8(constant) ((int8_t)pgm_read_byte(&(constant)))
#define ELM_UINT8(constant) pgm_read_byte(&(constant))
#define ELM_INT16(constant) ((int16_t)pgm_read_word(&(constant)))
#define ELM_INT32(constant) ((int32_t)pgm_read_dword(&(constant)))
#define ELM_UINT32(constant) pgm_read_dword(&(constant))
#else
#define ELM_FLASH
#define ELM_FLOAT(constant) (constant)
#define ELM_INT8(constant) (constant)
#define ELM_UINT8(constant) (constant)
#define ELM_INT16(constant) (constant)
#define ELM_INT32(constant) (constant)
#define ELM_UINT32(constant) (constant)
#endif

#if defined(__GNUC__)
#define ELM_FUNCTION static inline __attribute__((unused))
#define ELM_INLINE static inline __attribute__((unused, always_inline))
#define ELM_KERNEL static __attribute__((unused, noinline)) /* has all the registers to itself */
#define ELM_ALIGNED(bytes) __attribute__((aligned(bytes)))
#else
#define ELM_FUNCTION static inline
#define ELM_INLINE static inline
#define ELM_KERNEL static inline
#define ELM_ALIGNED(bytes)
#endif

/* A short loop over a local array is unrolled, so that the array can live in registers. */
#define ELM_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define ELM_UNROLL(times) ELM_PRAGMA(unroll (times))
#elif defined(__GNUC__) && __GNUC__ >= 8
#define ELM_UNROLL(times) ELM_PRAGMA(GCC unroll (times))
#else
#define ELM_UNROLL(times)
#endif

/* Hides a loop's variable from the optimiser, which would derive more from it than there are registers for. */
#if defined(ELM_ARM_DSP) || defined(ELM_THUMB1)
#define ELM_AS_IT_IS(variable) __asm__("" : "+r"(variable))
#else
#define ELM_AS_IT_IS(variable) (void)(variable)
#endif

ELM_INLINE uint32_t elm_bits(float value)
{
    uint32_t bits;
    (void)memcpy(&bits, &value, sizeof bits);
    return bits;
}

ELM_INLINE float elm_from_bits(uint32_t bits)
{
    float value;
    (void)memcpy(&value, &bits, sizeof value);
    return value;
}

ELM_INLINE float elm_size(float value)
{
#if defined(__GNUC__)
    return __builtin_fabsf(value);
#else
    return value < 0.0f ? -value : value;
#endif
}

/* Tests the exponent bits, in memory, because -ffast-math removes isfinite(). */
ELM_FUNCTION int elm_all_finite(const float values[], int count)
{
    uint32_t carry = 0;
    for (int i = 0; i < count; i++) {
        uint32_t bits;
        (void)memcpy(&bits, &values[i], sizeof bits);
        carry |= (bits & 0x7f800000u) + 0x00800000u;
    }
    return !(carry & 0x80000000u);
}
