ELM_PUBLIC_BEGIN
#define ELM_DAMAGED (-3)       /* stored bytes are blank, torn, cut short or corrupt */
#define ELM_OTHER_VERSION (-4) /* whole, but in a format that this header does not read */
#define ELM_OTHER_MODEL (-5)   /* whole, but for another model */
ELM_PUBLIC_END

/* One word of CRC-32, as zlib computes it. */
ELM_FUNCTION uint32_t elm_crc_step(uint32_t crc, uint32_t word)
{
    crc ^= word;
    for (int bit = 0; bit < 32; bit++) {
        crc = (crc >> 1) ^ (0xedb88320u & (0u - (crc & 1u)));
    }
    return crc;
}
