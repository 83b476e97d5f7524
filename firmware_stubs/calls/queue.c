/* Both ends of the queue, as the applications call them. It is only linked, for its size, and so has no main. */
#include "calls.h"

static ELM(queue) queue;

int call(const void *in, void *out)
{
#if ELM_TAKES_COUNTS
    return out ? ELM(take_i16)(&queue, queue.stream.x) : ELM(put_i16)(&queue, in, 1);
#else
    return out ? ELM(take)(&queue, queue.stream.x) : ELM(put)(&queue, in, 1);
#endif
}
