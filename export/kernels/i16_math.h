/* A logarithm is to base 2, with 16 bits after the point. Ratios and roots are taken between logarithms. */
#define ELM_OCTAVE INT32_C(65536)

/* log2(1 + fraction / 32768). */
ELM_INLINE int32_t elm_log_one_plus(uint16_t fraction)
{
    const uint32_t t = fraction;
    uint32_t rest = (2900u * t) >> 15;
    rest = ((12535u - rest) * t) >> 15;
    rest = ((27103u - rest) * t) >> 15;
    rest = ((46424u - rest) * t) >> 15;
    rest = ((94492u - rest) * t) >> 15;
    return (int32_t)rest;
}

/* For 0 it is that of 2^-256. */
ELM_KERNEL int32_t elm_int_log2(uint64_t value)
{
    uint32_t top = (uint32_t)(value >> 32), below = (uint32_t)value;
    int32_t whole = 63;
    if (top == 0u) {
        top = below;
        below = 0u;
        whole = 31;
    }
    if (top == 0u) {
        return -256 * ELM_OCTAVE;
    }
#if defined(ELM_ARM_DSP)
    const uint32_t zeros = (uint32_t)__builtin_clz(top);
    top = (top << zeros) | ((below >> 1) >> (31u - zeros));
    whole -= (int32_t)zeros;
#else
    while (top < 0x01000000u) {
        top = (top << 8) | (below >> 24);
        below <<= 8;
        whole -= 8;
    }
    while (top < 0x80000000u) {
        top = (top << 1) | (below >> 31);
        below <<= 1;
        whole -= 1;
    }
#endif
    return (whole * ELM_OCTAVE) + elm_log_one_plus((uint16_t)((top >> 16) & 0x7fffu));
}

/* Rounded down. From 2^32 on, the whole part of the logarithm is taken to be 31. */
ELM_KERNEL uint32_t elm_int_exp2(int32_t logarithm)
{
    if (logarithm < 0) {
        return 0u;
    }
    const uint32_t whole = (uint32_t)logarithm >> 16, t = (uint32_t)logarithm & 0xffffu;
    uint32_t rise = (897u * t) >> 16;
    rise = ((rise + 3393u) * t) >> 16;
    rise = ((rise + 15830u) * t) >> 16;
    rise = ((rise + 45416u) * t) >> 16;
    return ((rise + 65536u) << 15) >> ((whole < 31u) ? (31u - whole) : 0u);
}

/* The logarithm of a sum, from those of its terms. */
ELM_KERNEL int32_t elm_log_sum(int32_t a, int32_t b)
{
    const int32_t larger = (a > b) ? a : b, smaller = (a > b) ? b : a;
    return larger + elm_log_one_plus((uint16_t)elm_int_exp2((15 * ELM_OCTAVE) - (larger - smaller)));
}

/* top / bottom, with 14 bits after the point, saturated at +-2^29. */
ELM_KERNEL int32_t elm_ratio(int64_t top, int32_t log_bottom)
{
    const int64_t size = (top < 0) ? -top : top;
    const uint32_t ratio = elm_int_exp2((elm_int_log2((uint64_t)size) - log_bottom) + (14 * ELM_OCTAVE));
    const int32_t bounded = (ratio < 0x20000000u) ? (int32_t)ratio : INT32_C(0x20000000);
    return (top < 0) ? -bounded : bounded;
}

ELM_INLINE uint32_t elm_absolute(int32_t value)
{
    return (uint32_t)((value < 0) ? -value : value);
}

ELM_INLINE int32_t elm_bounded(int32_t value, int32_t most)
{
    const int32_t capped = (value > most) ? most : value;
    return (capped < -most) ? -most : capped;
}

/* Of factors that fit int16. On AVR that makes it a short multiplication. */
ELM_INLINE int32_t elm_product(int a, int b)
{
    return (int32_t)a * b;
}
