/* Cuts the power at every byte of every erase and write of several updates, and checks what the next start finds. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "files.h" /* files[3][PUMP_WEIGHTS_BYTES] */
#include "pump_slots.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

static uint8_t flash[2][WEIGHTS_SLOT_BYTES] __attribute__((aligned(4)));
static long bytes_left = -1;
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

const uint8_t *weights_read(int slot)
{
    return flash[slot];
}

int weights_read_sequence(int slot, uint32_t mark[2])
{
    memcpy(mark, &flash[slot][WEIGHTS_SEQUENCE_AT], 8);
    return 0;
}

int weights_erase(int slot)
{
    for (size_t i = 0; i < WEIGHTS_SLOT_BYTES; i++) put(&flash[slot][i], ERASED);
    return 0;
}

int weights_write(int slot, size_t offset, const uint8_t page[WEIGHTS_PAGE])
{
    for (size_t i = 0; i < WEIGHTS_PAGE; i++) {
        CHECK(flash[slot][offset + i] == ERASED);
        put(&flash[slot][offset + i], page[i]);
    }
    return 0;
}

/* The update that the comment in pump_slots.h shows. */
static void update(const uint8_t file[])
{
    pump_model model, fresh;
    CHECK(weights_load(&model) == 0);
    const int slot = weights_begin(&model);
    for (size_t offset = 0; offset < PUMP_WEIGHTS_BYTES; offset += WEIGHTS_PAGE) {
        uint8_t page[WEIGHTS_PAGE] = {0};
        memcpy(page, &file[offset], PUMP_WEIGHTS_BYTES - offset < sizeof page ? PUMP_WEIGHTS_BYTES - offset : sizeof page);
        CHECK(weights_write(slot, offset, page) == 0);
    }
    CHECK(pump_selftest(&model) == 0);
    CHECK(pump_open(&fresh, weights_read(slot), PUMP_WEIGHTS_BYTES) == 0 && pump_selftest(&fresh) == 0);
    CHECK(weights_commit(slot) == 0);
}

static void update_until(const uint8_t file[], long cut)
{
    bytes_left = cut;
    if (!setjmp(power_lost)) update(file);
    bytes_left = -1;
}

static int starts_with(const uint8_t file[])
{
    pump_model model;
    return weights_load(&model) == 0 && pump_selftest(&model) == 0 && !memcmp(model.weights, file, PUMP_WEIGHTS_BYTES);
}

int main(void)
{
    static uint8_t before[2][WEIGHTS_SLOT_BYTES];
    const long committing = WEIGHTS_SLOT_BYTES + WEIGHTS_SEQUENCE_AT, whole = 2 * WEIGHTS_SLOT_BYTES;
    pump_model model;

    memset(flash, ERASED, sizeof flash);
    CHECK(weights_load(&model) == PUMP_NO_WEIGHTS);
    memcpy(flash[0], files[0], PUMP_WEIGHTS_BYTES); /* the factory */
    for (int n = 1; n <= 3; n++) {
        const uint8_t *const older = files[n - 1], *const newer = files[n % 3];
        memcpy(before, flash, sizeof flash);
        for (long cut = 0; cut <= whole; cut++) {
            memcpy(flash, before, sizeof flash);
            update_until(newer, cut);
            CHECK(starts_with(older) || (cut >= committing && starts_with(newer)));
            update_until(newer, cut * 7 % whole); /* and again, at the next try */
            CHECK(starts_with(older) || starts_with(newer));
        }
        memcpy(flash, before, sizeof flash);
        update(newer);
        CHECK(starts_with(newer));
    }
    flash[1][50] ^= 1; /* the newest slot decays */
    CHECK(starts_with(files[2]));
    return 0;
}
