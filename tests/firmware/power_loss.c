/* Cuts the power at every byte of every erase and write of several saves, and checks what the next start finds. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "two_slots.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

static uint8_t flash[2][SLOT_BYTES];
static long bytes_left = -1;
static int worn_out;
static int reads_left[2] = {-1, -1}; /* before a slot's reads begin to fail */
static uint8_t is_torn[2][SLOT_BYTES / SLOT_PAGE];
static jmp_buf power_lost;

/* The byte that is caught in mid-change gets only some of its bits. */
static void put(uint8_t *cell, uint8_t value)
{
    if (bytes_left-- == 0) {
        *cell = (uint8_t)((*cell & 0x5a) | (value & 0xa5));
        longjmp(power_lost, 1);
    }
    *cell = value;
}

/* With ECC, the flash refuses to read a page that is erased or half written, and is not mapped into memory. */
const uint8_t *slot_read(int slot)
{
    static uint8_t copy[SLOT_BYTES];

    if (reads_left[slot] == 0 || (ECC && memchr(is_torn[slot], 1, sizeof is_torn[slot])))
        return NULL;
    reads_left[slot] -= reads_left[slot] > 0;
    return ECC ? memcpy(copy, flash[slot], SLOT_BYTES) : flash[slot];
}

int slot_erase(int slot)
{
    memset(is_torn[slot], 1, sizeof is_torn[slot]);
    for (size_t i = 0; i < SLOT_BYTES; i++) put(&flash[slot][i], ERASED);
    return 0;
}

int slot_write(int slot, size_t offset, const uint8_t page[SLOT_PAGE])
{
    CHECK(offset % SLOT_PAGE == 0);
    for (size_t i = 0; i < SLOT_PAGE; i++) {
        CHECK(flash[slot][offset + i] == ERASED);
        put(&flash[slot][offset + i], worn_out && offset + i == 40 ? (uint8_t)~page[i] : page[i]);
    }
    is_torn[slot][offset / SLOT_PAGE] = 0;
    return 0;
}

static void save_until(const pump_state *s, long cut)
{
    bytes_left = cut;
    if (!setjmp(power_lost)) CHECK(slots_save(s) == 0);
    bytes_left = -1;
}

static int loads(const pump_state *expected)
{
    pump_state found;
    slots_load(&found);
    return memcmp(&found, expected, sizeof found) == 0;
}

int main(void)
{
    static uint8_t before[2][SLOT_BYTES], torn_before[sizeof is_torn];
    pump_state older, newer;
    long lost = 0;

    memset(flash, ERASED, sizeof flash);
    memset(is_torn, 1, sizeof is_torn);
    CHECK(slots_load(&newer) == 1);
    for (int save = 0; save < 4; save++) {
        const float x[PUMP_N_INPUTS] = {(float)save};
        older = newer;
        CHECK(pump_learn_class(&newer, x, save % 2) == 0);
        memcpy(before, flash, sizeof flash);
        memcpy(torn_before, is_torn, sizeof is_torn);
        for (long cut = 0; cut <= 2 * (long)SLOT_BYTES; cut++) {
            memcpy(flash, before, sizeof flash);
            memcpy(is_torn, torn_before, sizeof is_torn);
            save_until(&newer, cut);
            CHECK(loads(&older) || loads(&newer));
            lost += loads(&older);
            save_until(&newer, cut * 7 % (2 * (long)SLOT_BYTES)); /* and again, at the next try */
            CHECK(loads(&older) || loads(&newer));
        }
        memcpy(flash, before, sizeof flash);
        memcpy(is_torn, torn_before, sizeof is_torn);
        CHECK(slots_save(&newer) == 0 && loads(&newer));
    }
    reads_left[1] = 1; /* the newest slot passes one read and fails the next */
    CHECK(loads(&older));
    reads_left[1] = -1;
    flash[1][50] ^= 1; /* the newest slot decays */
    CHECK(loads(&older));
    worn_out = 1;
    CHECK(slots_save(&newer) == -1 && loads(&older));
    printf("%ld\n", lost);
    return 0;
}
