/* Whoever observes a value that was published also sees all that its publisher wrote before, even from another core.
 * On one core, volatile is enough for that. With a compiler other than GCC and Clang, and the two ends of a queue on
 * different cores, define ELM_FENCE() as the processor's memory barrier. */
#if defined(__GCC_ATOMIC_INT_LOCK_FREE) && (__GCC_ATOMIC_INT_LOCK_FREE == 2) && !defined(__AVR__)
#define ELM_HAS_ATOMICS
#elif !defined(ELM_FENCE)
#if defined(__GNUC__) && !defined(__AVR__)
#define ELM_FENCE() __atomic_thread_fence(__ATOMIC_ACQ_REL) /* on Cortex-M0, Clang's atomic loads need a library */
#else
#define ELM_FENCE()
#endif
#endif

ELM_INLINE void elm_publish(volatile elm_shared *place, int value)
{
#if defined(ELM_HAS_ATOMICS)
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
#else
    ELM_FENCE();
    *place = (elm_shared)value;
#endif
}

ELM_INLINE int elm_observe(const volatile elm_shared *place)
{
#if defined(ELM_HAS_ATOMICS)
    return __atomic_load_n(place, __ATOMIC_ACQUIRE);
#else
    const int value = *place;
    ELM_FENCE();
    return value;
#endif
}
