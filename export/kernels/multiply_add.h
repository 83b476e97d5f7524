/* sum + a * b, on which a model that learns spends most of its time. */
#if defined(ELM_OWN_MULTIPLY_ADD) || (!defined(ELM_PORTABLE) && \
    ((defined(__thumb__) && !defined(__thumb2__)) || (defined(__riscv) && !defined(__riscv_flen))))

/* Without an FPU, unpacking and rounding once takes under half the instructions of the compiler's two routines. The
 * product keeps 28 bits. Whatever is zero, tiny, infinite or NaN is left to the compiler. */
ELM_KERNEL float elm_multiply_add(float sum, float a, float b)
{
    const uint32_t top = 0x80000000u;
    const uint32_t x = elm_bits(a);
    const uint32_t y = elm_bits(b);
    const uint32_t z = elm_bits(sum);
    const uint32_t of_a = (x << 1) >> 24; /* the exponents */
    const uint32_t of_b = (y << 1) >> 24;
    const uint32_t of_sum = (z << 1) >> 24;
    if (((of_a - 80u) > 94u) || ((of_b - 80u) > 94u) || ((of_sum - 33u) > 188u)) { /* so that the result is in range */
        return sum + (a * b);
    }
    /* Both terms get 29 bits after the point. Setting the lowest bit of a term that was cut short removes the bias. */
    const uint32_t x_high = ((x << 8) | top) >> 16;
    const uint32_t y_high = ((y << 8) | top) >> 16;
    const uint32_t cross = (x_high * (y & 0xffu)) + (y_high * (x & 0xffu));
    uint32_t product = (((x_high * y_high) + (cross >> 8)) >> 1) | 1u;
    uint32_t size = ((z << 8) | top) >> 2;
    uint32_t exponent = (of_a + of_b) - 127u;
    if (exponent < of_sum) {
        const uint32_t gap = of_sum - exponent;
        product = (gap < 32u) ? ((product >> gap) | 1u) : 0u;
        exponent = of_sum;
    } else {
        const uint32_t gap = exponent - of_sum;
        size = (gap < 32u) ? (size >> gap) : 0u;
    }
    uint32_t sign = z & top;
    if (((x ^ y ^ z) & top) == 0u) {
        size += product;
    } else if (size > product) {
        size -= product;
    } else if (size < product) {
        size = product - size;
        sign ^= top;
    } else {
        return 0.0f;
    }
    while (size < top) {
        size <<= 1;
        exponent--;
    }
    return elm_from_bits(sign | (((exponent + 1u) << 23) + (((size >> 7) + 1u) >> 1)));
}

#else

ELM_INLINE float elm_multiply_add(float sum, float a, float b)
{
    return sum + (a * b);
}

#endif
