"""The queue between an interrupt and the main loop, on the host. tests/firmware/test_interrupts.py has it on chips."""

import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeelm.export import to_c_header
from tests.export.c.compiled import SANITIZE, compile_c
from tests.signals import counting_model

WINDOW, ROOM = 16, 11
TAKE, LOSS = -1, -2  # in a script, where any other number is the length of a block to put

# Sample n is {n, -n}, so a window shows where it came from.
SCRIPTED = """
#include <stdio.h>
#include "m.h"
int main(void)
{
    static QUEUE queue;
    TYPE block[32 * M_N_CHANNELS], x[M_N_INPUTS];
    int step, now = 0;
    while (scanf("%d", &step) == 1) {
        if (step >= 0) {
            for (int i = 0; i < step; i++, now++) block[2 * i] = (TYPE)now, block[2 * i + 1] = (TYPE)-now;
            printf("%d\\n", NAME(put)(&queue, block, step));
        } else if (step == -2) {
            NAME(put_loss)(&queue);
            now++;
        } else {
            memset(x, 0x55, sizeof x); /* the caller's array is the caller's */
            const int count = NAME(take)(&queue, x) * M_N_INPUTS;
            for (int i = 0; i < count; i++) printf("%d ", (int)x[i]);
            printf("%u\\n", (unsigned)queue.overruns);
        }
    }
    return 0;
}
"""
COUNTS = ["-DQUEUE=m_queue", "-DTYPE=int16_t", "-DNAME(f)=m_##f##_i16"]
FLOATS = ["-DQUEUE=m_queue_float", "-DTYPE=float", "-DNAME(f)=m_##f"]


@pytest.fixture(scope="module")
def header():
    return to_c_header(counting_model(WINDOW, 2, "stats"), "m", "int")


def expected(script, hop):
    """Yield the lines that the program must print, from a queue that is a plain list."""
    waiting, stretch, now, is_broken, overruns = [], [], 0, False, 0
    for step in script:
        if step >= 0:
            stored = 0 if is_broken else min(step, ROOM - len(waiting))
            waiting += range(now, now + stored)
            now, is_broken = now + step, is_broken or stored < step
            yield [step - stored]
        elif step == LOSS:
            now, is_broken = now + 1, True
        else:
            window = []
            while waiting and not window:
                stretch.append(waiting.pop(0))
                if len(stretch) >= WINDOW and (len(stretch) - WINDOW) % hop == 0:
                    window = stretch[-WINDOW:]
                    assert np.all(np.diff(window) == 1)
            if is_broken and not window:
                stretch, is_broken, overruns = [], False, overruns + 1
            yield [*(value for n in window for value in (n, -n)), overruns]


@pytest.mark.parametrize(("hop", "kind"), [(1, COUNTS), (5, COUNTS), (16, FLOATS), (21, COUNTS)])
def test_any_order_of_puts_and_takes_gives_whole_windows_and_counts_every_loss(header, hop, kind, tmp_path):
    flags = [*SANITIZE, *kind, f"-DM_HOP={hop}", f"-DM_QUEUE_SAMPLES={ROOM}"]
    program = compile_c(tmp_path, {"m.h": header, "main.c": SCRIPTED}, flags)
    steps = st.sampled_from([TAKE] * 30 + [0, 1, 1, 2, 3, 4, 5, 7] * 3 + [ROOM, ROOM + 1, 32, LOSS])

    @given(st.lists(steps, min_size=150, max_size=300))
    def check(script):
        script = [*[8, TAKE] * 6, *script]
        printed = subprocess.check_output([program], input=" ".join(map(str, script)), text=True)
        assert [list(map(int, line.split())) for line in printed.splitlines()] == list(expected(script, hop))

    check()


THREADS = """
#include <pthread.h>
#include <sched.h>
#include "m.h"
static m_queue queue;
static int is_done;

static void *produce(void *unused)
{
    for (int n = 0; !__atomic_load_n(&is_done, __ATOMIC_RELAXED); n = (n + 1) % 1000) {
        const int16_t sample[] = {(int16_t)n, (int16_t)-n};
        if (m_put_i16(&queue, sample, 1) != 0 || n % 7 == 0) sched_yield();
    }
    return unused;
}

int main(void)
{
    pthread_t producer;
    int16_t x[M_N_INPUTS];
    int wrong = pthread_create(&producer, NULL, produce, NULL);
    for (int windows = 0; windows < 200; windows++) {
        while (!m_take_i16(&queue, x)) sched_yield();
        for (int i = 0; i < M_WINDOW; i++) wrong |= x[2 * i] != (x[0] + i) % 1000 || x[2 * i + 1] != -x[2 * i];
        while (windows % 50 == 0 && !m_observe(&queue.is_broken)) sched_yield();
    }
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
    return pthread_join(producer, NULL) || wrong || queue.overruns == 0;
}
"""


def test_the_thread_sanitizer_finds_no_race_between_two_threads(header, tmp_path):
    flags = ["-O1", "-fsanitize=thread", "-pthread", "-D_POSIX_C_SOURCE=200809L", "-DM_HOP=5"]
    program = compile_c(tmp_path, {"m.h": header, "main.c": THREADS}, flags)
    done = subprocess.run([program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and not done.stderr, done.stderr
