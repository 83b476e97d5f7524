/* Keeps a learning state in flash, so that losing power at any moment loses at most the save that was under way.
 *
 * There are two slots, in separate erase sectors. A save erases the one that does not hold the newest good state,
 * writes the state, and writes a sequence number last. Loading takes the newest slot whose checksum holds.
 * Flash wears out after some 10,000 erases a sector, so save every few hours rather than after every row. */
#ifndef TWO_SLOTS_H
#define TWO_SLOTS_H

#include "pump.h"

/* HARDWARE: define SLOT_PAGE before including this file. It is the bytes that one write takes, and must be a multiple of
 * the least that your flash can program: 256 on RP2040, 512 on LPC55, 32 on STM32H7 and 16 on STM32U5. Each page is
 * written once after an erase, as flash with error correction needs. Keep it the same when you update the firmware. */
#ifndef SLOT_PAGE
#error "Define SLOT_PAGE as the bytes that one write to your flash takes."
#elif SLOT_PAGE < 8
#error "SLOT_PAGE must be at least 8"
#endif
#define SLOT_SEQUENCE_AT ((PUMP_SAVED_BYTES + SLOT_PAGE - 1) / SLOT_PAGE * SLOT_PAGE)
#define SLOT_BYTES (SLOT_SEQUENCE_AT + SLOT_PAGE)

/* HARDWARE: you define these three, in which slot is 0 or 1.
 *
 * slot_read returns the slot's SLOT_BYTES, which must stay readable until its next call, or NULL if they cannot be read.
 * On plain flash, return the slot's address. Flash with error correction can raise a fault when a torn or erased page
 * is read, as on STM32U5, STM32H7 and LPC55, and that would be a crash at every start. There, copy the slot to a static
 * array with a read that reports such errors, and return the array or NULL. Do the same for an EEPROM or SPI flash.
 *
 * The other two return 0 once they have succeeded. */
const uint8_t *slot_read(int slot);
int slot_erase(int slot);
int slot_write(int slot, size_t offset, const uint8_t page[SLOT_PAGE]);

/* The slot's sequence number, from 1, or 0 unless it holds a whole state of this model. */
static inline uint32_t slot_sequence(int slot)
{
    const uint8_t *const bytes = slot_read(slot);
    uint32_t mark[2]; /* the number and its complement, which no half-done erase or write leaves matching */

    if (bytes == NULL || pump_check_saved(bytes, SLOT_BYTES) != 0)
        return 0;
    /* The state's own length, since earlier firmware may have left a shorter format here. */
    const uint32_t length = bytes[8] | (uint32_t)bytes[9] << 8 | (uint32_t)bytes[10] << 16 | (uint32_t)bytes[11] << 24;
    memcpy(mark, bytes + (length + SLOT_PAGE - 1) / SLOT_PAGE * SLOT_PAGE, sizeof mark);
    return mark[0] == (uint32_t)~mark[1] ? mark[0] : 0;
}

/* Restores the newest good state and returns 0. With none, it starts from the trained model and returns 1. */
static inline int slots_load(pump_state *s)
{
    const uint32_t sequences[2] = {slot_sequence(0), slot_sequence(1)};
    const int newest = sequences[1] > sequences[0];

    /* A page that was torn can pass one read and fail the next, so the older slot gets its turn too. */
    for (int turn = 0; turn < 2; turn++) {
        const int slot = turn == 0 ? newest : !newest;
        const uint8_t *const bytes = sequences[slot] != 0 ? slot_read(slot) : NULL;
        if (bytes != NULL && pump_restore(s, bytes, SLOT_BYTES) == 0)
            return 0;
    }
    pump_init(s);
    return 1;
}

/* Returns 0 once the state has been written and read back. After -1, the state saved before is still there. */
static inline int slots_save(const pump_state *s)
{
    const uint32_t first = slot_sequence(0), second = slot_sequence(1);
    const int slot = first > second;
    const uint32_t sequence = (slot ? first : second) + 1, mark[2] = {sequence, ~sequence};
    uint8_t page[SLOT_PAGE];

    if (slot_erase(slot) != 0)
        return -1;
    for (size_t offset = 0; offset < SLOT_BYTES; offset += SLOT_PAGE) {
        pump_save_part(s, page, offset, SLOT_PAGE);
        if (offset == SLOT_SEQUENCE_AT)
            memcpy(page, mark, sizeof mark);
        if (slot_write(slot, offset, page) != 0)
            return -1;
    }
    return slot_sequence(slot) == sequence ? 0 : -1;
}

#endif
