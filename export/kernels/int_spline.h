/* A quadratic B-spline, in units of 2^-14 of a knot, within the segment that starts at knot[0]. The place within it
 * is the low `fraction_bits` of `position`. */
ELM_INLINE int32_t elm_spline(const int16_t knot[], int32_t position, int fraction_bits)
{
    const int16_t t = (int16_t)((uint32_t)position << (32 - fraction_bits) >> 17);
    const int32_t a = ELM_INT16(knot[0]), b = ELM_INT16(knot[1]), c = ELM_INT16(knot[2]);
    const int32_t slope = elm_add_product((b - a) * 32768, (a - 2 * b + c) * 32768, t);
    return elm_add_product((a + b) * 8192, slope, t);
}
