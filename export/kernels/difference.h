/* a - b. Under -ffast-math the compiler could merge it with what follows, and a large offset would not cancel. */
ELM_INLINE float elm_difference(float a, float b)
{
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST)
    volatile float difference = a - b;
    return difference;
#else
    return a - b;
#endif
}
