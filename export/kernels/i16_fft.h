/* An FFT of 32-bit values and 16-bit factors. Every pass divides as much as it adds, so no value grows. */
typedef struct {
    int32_t re, im;
} elm_point;

/* A cosine and a sine, with 14 bits after the point. */
#if defined(ELM_ARM_DSP)
typedef uint32_t elm_factor; /* both in one register */
#else
typedef struct {
    int16_t cosine, sine;
} elm_factor;
#endif

/* From a word of elm_twiddles_i16, which has the sine in its upper half. */
ELM_INLINE elm_factor elm_factor_in(int32_t word)
{
#if defined(ELM_ARM_DSP)
    return (uint32_t)word;
#else
    const elm_factor factor = {(int16_t)word, (int16_t)(word >> 16)};
    return factor;
#endif
}

/* For an angle of pi * k / ELM_POINTS, up to a quarter of a turn. */
ELM_INLINE elm_factor elm_factor_at(int k)
{
    const int16_t cosine = ELM_INT16(elm_sines_i16[(ELM_POINTS / 2) - k]), sine = ELM_INT16(elm_sines_i16[k]);
#if defined(ELM_ARM_DSP)
    elm_factor factor;
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(factor) : "r"((int32_t)cosine), "r"((int32_t)sine));
#else
    const elm_factor factor = {cosine, sine};
#endif
    return factor;
}

/* A quarter of (re + j im) * (cosine - j sine). */
ELM_INLINE elm_point elm_rotated(int32_t re, int32_t im, elm_factor factor)
{
    elm_point rotated;
#if defined(ELM_ARM_DSP)
    int32_t less;
    __asm__("smulwb %0, %1, %3\n smlawt %0, %2, %3, %0" : "=&r"(rotated.re) : "r"(re), "r"(im), "r"(factor));
    __asm__("smulwb %0, %1, %2" : "=r"(rotated.im) : "r"(im), "r"(factor));
    __asm__("smulwt %0, %1, %2" : "=r"(less) : "r"(re), "r"(factor));
    rotated.im -= less;
#elif defined(ELM_THUMB1)
    /* Each product in two halves, and six registers at a time: a frame pointer leaves no more. */
    int32_t high, spare, low = re;
    rotated.im = im;
    __asm__(".syntax unified\n"
            "asrs %[high], %[low], #16\n uxth %[low], %[low]\n"
            "movs %[re], %[low]\n muls %[re], %[c], %[re]\n asrs %[re], #16\n"
            "muls %[low], %[s], %[low]\n asrs %[low], #16\n"
            "movs %[t], %[high]\n muls %[t], %[c], %[t]\n adds %[re], %[t]\n"
            "muls %[high], %[s], %[high]\n adds %[low], %[high]"
            : [re] "=&l"(rotated.re), [low] "+l"(low), [high] "=&l"(high), [t] "=&l"(spare)
            : [c] "l"((int32_t)factor.cosine), [s] "l"((int32_t)factor.sine)
            : "cc");
    __asm__(".syntax unified\n"
            "asrs %[high], %[im], #16\n uxth %[im], %[im]\n"
            "movs %[t], %[im]\n muls %[t], %[s], %[t]\n asrs %[t], #16\n adds %[re], %[t]\n"
            "muls %[im], %[c], %[im]\n asrs %[im], #16\n"
            "movs %[t], %[high]\n muls %[t], %[s], %[t]\n adds %[re], %[t]\n"
            "muls %[high], %[c], %[high]\n adds %[im], %[high]"
            : [re] "+l"(rotated.re), [im] "+l"(rotated.im), [high] "=&l"(high), [t] "=&l"(spare)
            : [c] "l"((int32_t)factor.cosine), [s] "l"((int32_t)factor.sine)
            : "cc");
    rotated.im -= low;
#else
    rotated.re = elm_add_product(elm_add_product(0, re, factor.cosine), im, factor.sine);
    rotated.im = elm_add_product(-elm_add_product(0, re, factor.sine), im, factor.cosine);
#endif
    return rotated;
}

/* The last step of a butterfly whose points are `apart` from each other. b, c and d are quartered already. */
ELM_INLINE void elm_combine(elm_point z[], int apart, elm_point b, elm_point c, elm_point d)
{
    const int32_t sum_re = c.re + d.re, gap_re = c.re - d.re, sum_im = c.im + d.im, gap_im = c.im - d.im;
    const int32_t plus_re = (z[0].re >> 2) + b.re, minus_re = (z[0].re >> 2) - b.re;
    const int32_t plus_im = (z[0].im >> 2) + b.im, minus_im = (z[0].im >> 2) - b.im;
    z[0].re = plus_re + sum_re;
    z[0].im = plus_im + sum_im;
    z[apart].re = minus_re + gap_im;
    z[apart].im = minus_im - gap_re;
    z[2 * apart].re = plus_re - sum_re;
    z[2 * apart].im = plus_im - sum_im;
    z[3 * apart].re = minus_re - gap_im;
    z[3 * apart].im = minus_im + gap_re;
}

/* The butterflies from z[first] on that share their factors: the first, second and third power of one. */
ELM_INLINE void elm_butterflies(elm_point z[], int first, int apart, const int32_t words[])
{
    const elm_factor once = elm_factor_in(ELM_INT32(words[0])), twice = elm_factor_in(ELM_INT32(words[1]));
    const elm_factor thrice = elm_factor_in(ELM_INT32(words[2]));
#if defined(ELM_ARM_DSP) && defined(__thumb2__)
    /* Compilers spill this. It walks down the four points to load them, and up to store them. */
    uintptr_t at = (uintptr_t)&z[first + (3 * apart)];
    do {
        int32_t a, b, c, d, e, f, g;
        __asm__ volatile("ldrd %[a], %[b], [%[p]]\n sub %[p], %[s]\n"
                         "smulwb %[c], %[a], %[w3]\n smlawt %[c], %[b], %[w3], %[c]\n"
                         "smulwt %[a], %[a], %[w3]\n smulwb %[b], %[b], %[w3]\n sub %[b], %[a]\n"
                         "ldrd %[a], %[d], [%[p]]\n sub %[p], %[s]\n"
                         "smulwb %[e], %[a], %[w1]\n smlawt %[e], %[d], %[w1], %[e]\n"
                         "smulwt %[a], %[a], %[w1]\n smulwb %[d], %[d], %[w1]\n sub %[d], %[a]\n"
                         "add %[e], %[c]\n sub %[c], %[e], %[c], lsl #1\n"
                         "add %[d], %[b]\n sub %[b], %[d], %[b], lsl #1\n"
                         "ldrd %[a], %[f], [%[p]]\n sub %[p], %[s]\n"
                         "smulwb %[g], %[a], %[w2]\n smlawt %[g], %[f], %[w2], %[g]\n"
                         "smulwt %[a], %[a], %[w2]\n smulwb %[f], %[f], %[w2]\n sub %[f], %[a]\n"
                         "ldr %[a], [%[p]]\n add %[a], %[g], %[a], asr #2\n sub %[g], %[a], %[g], lsl #1\n"
                         "add %[a], %[e]\n sub %[e], %[a], %[e], lsl #1\n str %[a], [%[p]]\n"
                         "ldr %[a], [%[p], #4]\n add %[a], %[f], %[a], asr #2\n sub %[f], %[a], %[f], lsl #1\n"
                         "add %[a], %[d]\n sub %[d], %[a], %[d], lsl #1\n str %[a], [%[p], #4]\n"
                         "add %[g], %[b]\n sub %[b], %[g], %[b], lsl #1\n"
                         "sub %[f], %[c]\n add %[c], %[f], %[c], lsl #1\n"
                         "add %[p], %[s]\n strd %[g], %[f], [%[p]]\n add %[p], %[s]\n strd %[e], %[d], [%[p]]\n"
                         "add %[p], %[s]\n strd %[b], %[c], [%[p]]\n add %[p], %[p], %[s], lsl #2"
                         : [p] "+&r"(at), [a] "=&r"(a), [b] "=&r"(b), [c] "=&r"(c), [d] "=&r"(d), [e] "=&r"(e),
                           [f] "=&r"(f), [g] "=&r"(g)
                         : [s] "r"(8 * apart), [w1] "r"(once), [w2] "r"(twice), [w3] "r"(thrice)
                         : "memory");
    } while (at < (uintptr_t)&z[ELM_POINTS]);
#else
    int at = first;
    do {
        ELM_AS_IT_IS(at);
        elm_point *const p = &z[at];
        const elm_point c = elm_rotated(p[2 * apart].re, p[2 * apart].im, once);
        const elm_point d = elm_rotated(p[3 * apart].re, p[3 * apart].im, thrice);
        elm_combine(p, apart, elm_rotated(p[apart].re, p[apart].im, twice), c, d);
        at += 4 * apart;
    } while (at < ELM_POINTS);
#endif
}

/* The butterflies whose factors are all 1. */
ELM_INLINE void elm_plain_butterflies(elm_point z[], int apart)
{
    for (int first = 0; first < ELM_POINTS; first += 4 * apart) {
        elm_point *const p = &z[first];
        const elm_point b = {p[apart].re >> 2, p[apart].im >> 2}, c = {p[2 * apart].re >> 2, p[2 * apart].im >> 2};
        const elm_point d = {p[3 * apart].re >> 2, p[3 * apart].im >> 2};
        elm_combine(p, apart, b, c, d);
    }
}

/* The DFT over its length, of ELM_POINTS points in bit-reversed order. */
ELM_KERNEL void elm_fft_i16(elm_point z[])
{
#if (ELM_POINTS & 0xaaaa) != 0 /* not a power of four */
    int apart = 2;
    for (int first = 0; first < ELM_POINTS; first += 2) {
        elm_point *const p = &z[first];
        const elm_point a = p[0], b = p[1];
        p[0].re = (a.re + b.re) >> 1;
        p[0].im = (a.im + b.im) >> 1;
        p[1].re = (a.re - b.re) >> 1;
        p[1].im = (a.im - b.im) >> 1;
    }
#else
    int apart = 4;
    elm_plain_butterflies(z, 1);
#endif
    for (int step = ELM_POINTS / (4 * apart); step > 0; step /= 4) {
#if defined(ELM_THUMB1) /* where products are dear enough to be worth the code */
        elm_plain_butterflies(z, apart);
        int first = 1;
#else
        int first = 0;
#endif
        for (; first < apart; first++) {
            elm_butterflies(z, first, apart, elm_twiddles_i16[first * step]);
        }
        apart *= 4;
    }
}

/* Stores re^2 + im^2 in a point: its low word in re, and its high word in im. Both are within +-2^29. */
ELM_INLINE void elm_store_power(elm_point *to, int32_t re, int32_t im)
{
#if defined(ELM_THUMB1)
    /* A 64-bit product would be a library call, so multiply the halves. */
    uint32_t low = (uint32_t)re, other = (uint32_t)im, high, middle, part, spare;
    __asm__(".syntax unified\n"
            "sxth %[t], %[low]\n subs %[high], %[low], %[t]\n asrs %[high], #16\n"
            "movs %[middle], %[t]\n muls %[middle], %[high], %[middle]\n muls %[high], %[high], %[high]\n"
            "movs %[low], %[t]\n muls %[low], %[t], %[low]\n"
            "sxth %[t], %[im]\n subs %[im], %[t]\n asrs %[im], #16\n"
            "movs %[u], %[t]\n muls %[u], %[im], %[u]\n adds %[middle], %[u]\n"
            "muls %[t], %[t], %[t]\n adds %[low], %[t]\n muls %[im], %[im], %[im]\n adds %[high], %[im]\n"
            "asrs %[t], %[middle], #15\n lsls %[middle], #17\n adds %[low], %[middle]\n adcs %[high], %[t]"
            : [low] "+l"(low), [im] "+l"(other), [high] "=&l"(high), [middle] "=&l"(middle), [t] "=&l"(part),
              [u] "=&l"(spare)
            :
            : "cc");
#else
    const int64_t power = ((int64_t)re * re) + ((int64_t)im * im);
    const uint32_t low = (uint32_t)power, high = (uint32_t)((uint64_t)power >> 32);
#endif
    to->re = (int32_t)low;
    to->im = (int32_t)high;
}

/* Reads what elm_store_power wrote, and moves on. */
ELM_INLINE uint64_t elm_next_power(const elm_point **next)
{
    uint64_t power;
#if defined(ELM_ARM_DSP) && defined(__thumb2__)
    __asm__("ldrd %Q0, %R0, [%1], #8" : "=&r"(power), "+&r"(*next) : : "memory");
#else
    power = ((uint64_t)(uint32_t)(*next)->im << 32) | (uint32_t)(*next)->re;
    *next = &(*next)[1];
#endif
    return power;
}

/* Turns the DFT of pairs of real samples into the power at bins 0 to ELM_POINTS of the samples' own. The first and
 * the last have no mirror image, so they get half. */
ELM_KERNEL void elm_unpair_i16(elm_point z[])
{
    const int32_t first = (z[0].re + z[0].im) >> 2, last = (z[0].re - z[0].im) >> 2;
    elm_point *high = &z[ELM_POINTS];
    elm_store_power(z, first, first);
    elm_store_power(high, last, last);
    for (int k = 1; k <= (ELM_POINTS / 2); k++) {
        high--;
        ELM_AS_IT_IS(high);
        const elm_point a = z[k], b = *high;
        const int32_t even_re = (a.re + b.re) >> 2, even_im = (a.im - b.im) >> 2;
        const elm_point odd = elm_rotated(a.im + b.im, b.re - a.re, elm_factor_at(k));
        elm_store_power(&z[k], even_re + odd.re, even_im + odd.im);
        elm_store_power(high, even_re - odd.re, even_im - odd.im);
    }
}

/* The place after `place` when the points are counted with their bits reversed. */
ELM_INLINE int elm_reversed_after(int place)
{
    unsigned next = (unsigned)place, bit = (unsigned)ELM_POINTS / 2u;
    while ((next & bit) != 0u) {
        next ^= bit;
        bit >>= 1;
    }
    next |= bit;
    return (int)next;
}
