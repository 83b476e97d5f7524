ELM_PUBLIC_BEGIN
#define ELM_TOO_SMALL (-2) /* the buffer cannot hold ELM_SAVED_BYTES */
ELM_PUBLIC_END

/* The saved form is little-endian 32-bit words: the head, the members of the state in order, and a CRC-32 of those. */
#define ELM_N_HEAD 5u
#define ELM_N_WORDS ((size_t)ELM_STATE_BYTES / 4u)
typedef char elm_state_has_no_padding[sizeof(elm_state) == ELM_STATE_BYTES ? 1 : -1];

ELM_FUNCTION uint32_t elm_head_word(size_t index)
{
    const uint32_t head[ELM_N_HEAD] = ELM_SAVED_HEAD;
    return head[index];
}

ELM_FUNCTION uint32_t elm_saved_word(const elm_state *s, size_t index)
{
    uint32_t word;
    if (index < ELM_N_HEAD) {
        return elm_head_word(index);
    }
    (void)memcpy(&word, (const uint8_t *)s + 4u * (index - ELM_N_HEAD), 4);
    return word;
}

ELM_FUNCTION uint32_t elm_stored_word(const void *buffer, size_t index)
{
    const uint8_t *byte = (const uint8_t *)buffer + 4u * index;
    return byte[0] | (uint32_t)byte[1] << 8 | (uint32_t)byte[2] << 16 | (uint32_t)byte[3] << 24;
}

/* The length of a stored state, whose version must have been checked. */
ELM_INLINE size_t elm_stored_words(const void *buffer)
{
    const size_t words[] = ELM_WORDS_BY_VERSION;
    return words[elm_stored_word(buffer, 1) - 1u];
}

/* Writes `size` bytes of the saved form, from byte `offset` on, with 0xff past its end. So a state can go to flash
 * or a radio a page at a time, with no second copy in RAM. It must not learn between the parts. */
ELM_PUBLIC void elm_save_part(const elm_state *s, void *part, size_t offset, size_t size)
{
    const size_t last = ELM_N_HEAD + ELM_N_WORDS;
    uint32_t crc = 0xffffffffu;
    if (offset < (size_t)ELM_SAVED_BYTES && offset + size > 4u * last) {
        for (size_t i = 0; i < last; i++) {
            crc = elm_crc_step(crc, elm_saved_word(s, i));
        }
    }
    for (size_t i = 0; i < size; i++) {
        const size_t at = offset + i;
        const uint32_t word = at / 4u < last ? elm_saved_word(s, at / 4u) : at / 4u == last ? ~crc : 0xffffffffu;
        ((uint8_t *)part)[i] = (uint8_t)(word >> 8u * (at % 4u));
    }
}

/* Writes ELM_SAVED_BYTES to a buffer of `size` bytes, for elm_restore or `edgeelm merge`. Returns 0 or ELM_TOO_SMALL. */
ELM_PUBLIC int elm_save(const elm_state *s, void *buffer, size_t size)
{
    if (size < (size_t)ELM_SAVED_BYTES) {
        return ELM_TOO_SMALL;
    }
    elm_save_part(s, buffer, 0, ELM_SAVED_BYTES);
    return 0;
}

/* What elm_restore would return for these bytes. Those past the end of a saved state are ignored. */
ELM_PUBLIC int elm_check_saved(const void *buffer, size_t size)
{
    if (size < 4u * (ELM_N_HEAD + 1u) || elm_stored_word(buffer, 0) != elm_head_word(0)) {
        return ELM_DAMAGED;
    }
    const uint32_t length = elm_stored_word(buffer, 2);
    if (length < 4u * (ELM_N_HEAD + 1u) || length > size || length % 4u != 0u) {
        return ELM_DAMAGED;
    }
    const size_t last = (size_t)length / 4u - 1u;
    uint32_t crc = 0xffffffffu;
    for (size_t i = 0; i < last; i++) {
        crc = elm_crc_step(crc, elm_stored_word(buffer, i));
    }
    if (~crc != elm_stored_word(buffer, last)) {
        return ELM_DAMAGED;
    }
    const uint32_t version = elm_stored_word(buffer, 1);
    if ((version < 1u) || (version > elm_head_word(1))) {
        return ELM_OTHER_VERSION;
    }
    const size_t words = elm_stored_words(buffer);
    if ((last != (ELM_N_HEAD + words)) || (elm_stored_word(buffer, 3) != elm_head_word(3)) ||
        (elm_stored_word(buffer, 4) != elm_head_word(4))) {
        return ELM_OTHER_MODEL;
    }
    /* A state that was overwritten in RAM has a good checksum. All floats must be finite, and slack and D positive. */
    for (size_t i = 1; i < words; i++) {
        const uint32_t word = elm_stored_word(buffer, ELM_N_HEAD + i);
        if ((!ELM_IS_WHOLE(i) && ((word & 0x7f800000u) == 0x7f800000u)) ||
            ((i <= (2u + (size_t)ELM_N_HIDDEN)) && ((word - 1u) >= 0x7f800000u))) {
            return ELM_DAMAGED;
        }
    }
    return 0;
}

/* Returns 0, or leaves the state untouched and returns ELM_DAMAGED, ELM_OTHER_VERSION or ELM_OTHER_MODEL. */
ELM_PUBLIC int elm_restore(elm_state *s, const void *buffer, size_t size)
{
    const int verdict = elm_check_saved(buffer, size);
    if (verdict != 0) {
        return verdict;
    }
    elm_init(s); /* for the members that an older version lacks */
    for (size_t i = 0; i < elm_stored_words(buffer); i++) {
        const uint32_t word = elm_stored_word(buffer, ELM_N_HEAD + i);
        (void)memcpy((uint8_t *)s + 4u * i, &word, 4);
    }
{% if monitor_members %}
    if ((elm_stored_word(buffer, 1) < 3u) && ((s->rows != 0u) || (s->site_rows != 0u))) {
        elm_open_monitor(s);
    }
{% endif %}
    return 0;
}
