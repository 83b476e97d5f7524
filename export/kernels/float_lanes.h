/* Processors with vectors get a kernel of their own, and rows padded to whole vectors. ELM_PORTABLE turns that off. */
#if defined(ELM_PORTABLE) || !defined(__GNUC__)
#define ELM_LANES 1
#elif defined(__AVX512F__)
#define ELM_LANES 16
#elif defined(__AVX__)
#define ELM_LANES 8
#elif defined(__SSE2__) || (defined(__aarch64__) && defined(__ARM_NEON))
#define ELM_LANES 4
#else
#define ELM_LANES 1
#endif
#define ELM_PADDED(count) (((count) + ELM_LANES - 1) / ELM_LANES * ELM_LANES)
