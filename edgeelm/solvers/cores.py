"""Sharing work among the cores by threads of our own, with BLAS kept to one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 4  # more would mostly wait for the interpreter, and each holds a block
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Keep BLAS to one thread, and yield how many it was allowed.

    On small matrices its threads only get in each other's way, and it cannot spread an activation over the cores.
    """
    if allowed := _threads.get():
        yield allowed
        return
    allowed = min((pool.num_threads for pool in _blas().lib_controllers), default=1)
    token = _threads.set(allowed)
    try:
        with _blas().limit(limits=1):
            yield allowed
    finally:
        _threads.reset(token)


@contextmanager
def map_on_cores(worthwhile: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Return a `map` on up to so many threads.

    Results keep their order, so their sum is the same on any number of cores. It suits NumPy's products, which
    release the interpreter's lock. SciPy's do not.
    """
    with one_blas_thread() as allowed:
        if (n_threads := min(allowed, worthwhile, MAX_THREADS)) < 2:
            yield map
            return
        with ThreadPoolExecutor(n_threads) as pool:
            yield pool.map
