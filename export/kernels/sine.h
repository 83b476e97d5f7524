/* sin(z + pi * phase), about as exact as z itself, as a minimax polynomial. It needs no maths library. */
ELM_INLINE float elm_sine(float z, float phase)
{
    const float half_turns = z * 0.31830987f + phase;
    const float t = half_turns > -4e6f && half_turns < 4e6f ? half_turns : 0.0f; /* past that, z has no phase left */
    const int32_t whole = (int32_t)(t + (t < 0.0f ? -0.5f : 0.5f));
    const float r = (t - (float)whole) * (float)(1 - 2 * (whole & 1)) + 0.0f * z; /* the last term passes NaN on */
    const float s = r * r;
    return r * (3.1415927f + s * (-5.16771f + s * (2.5500698f + s * (-0.59824204f + s * 0.077560194f))));
}
