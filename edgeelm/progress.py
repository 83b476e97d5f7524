"""How library code tells a user interface what it is doing, without printing anything itself."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol


class Listener(Protocol):
    def note(self, message: str) -> None: ...

    def advance(self, activity: str, done: float, total: float) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send notes and progress to `listener` inside the block; None silences them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _ProgressOnly:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def note(self, message: str) -> None:
        pass

    def advance(self, activity: str, done: float, total: float) -> None:
        self._listener.advance(activity, done, total)


def without_notes() -> AbstractContextManager[None]:
    """Silence notes, for work that is repeated, or whose notes the user does not need. Its progress still shows."""
    listener = _listener.get()
    return listening(listener and _ProgressOnly(listener))


def note(message: str) -> None:
    """State a decision that was taken for the user, such as a dropped column."""
    if listener := _listener.get():
        listener.note(message)


def advance(activity: str, done: float, total: float) -> None:
    """Report how far long work has come."""
    if listener := _listener.get():
        listener.advance(activity, done, total)
