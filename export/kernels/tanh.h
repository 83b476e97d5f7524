/* tanh(z) to a few units in the last place, as a minimax rational function. It needs no maths library. */
ELM_INLINE float elm_tanh(float z)
{
    /* z is held within +-9 by its bits, which lets NaN through and lets compilers use vectors. */
    const uint32_t bits = elm_bits(z), size = bits & 0x7fffffffu, nine = 0x41100000u;
    const uint32_t too_large = 0u - (uint32_t)(size - nine <= 0x7f800000u - nine);
    const float x = elm_from_bits(bits ^ ((size ^ nine) & too_large));
    const float s = x * x;
    const float p = 1.0f + s * (0.1338397f + s * (0.0034989843f + s * (2.0661068e-05f + s * 1.341955e-08f)));
    const float q = 1.0f + s * (0.46717292f + s * (0.025890162f + s * (0.00032910192f + s * 7.8046185e-07f)));
    return x * p / q;
}
