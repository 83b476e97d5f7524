/* tanh(z) to a few units in the last place, as a minimax rational function. It needs no maths library. */
ELM_INLINE float elm_tanh(float z)
{
    const float x = z > 9.0f ? 9.0f : z < -9.0f ? -9.0f : z;
    const float s = x * x;
    const float p = 1.0f + s * (0.1338397f + s * (0.0034989843f + s * (2.0661068e-05f + s * 1.341955e-08f)));
    const float q = 1.0f + s * (0.46717292f + s * (0.025890162f + s * (0.00032910192f + s * 7.8046185e-07f)));
    return x * p / q;
}
