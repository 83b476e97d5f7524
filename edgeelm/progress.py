"""How library code tells a user interface what it is doing, without printing anything itself."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol


class Listener(Protocol):
    def note(self, message: str) -> None: ...

    def advance(self, activity: str, done: float, total: float) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_wants_notes = ContextVar("wants_notes", default=True)


@contextmanager
def _holding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def listening(listener: Listener | None) -> AbstractContextManager[None]:
    """Send notes and progress to `listener` inside the block; None silences them."""
    return _holding(_listener, listener)


def without_notes() -> AbstractContextManager[None]:
    """Silence notes, for work that is repeated, or whose notes the user does not need. Its progress still shows."""
    return _holding(_wants_notes, False)


def note(message: str) -> None:
    """State a decision that was taken for the user, such as a dropped column."""
    listener = _listener.get()
    if listener and _wants_notes.get():
        listener.note(message)


def advance(activity: str, done: float, total: float) -> None:
    """Report how far long work has come."""
    if listener := _listener.get():
        listener.advance(activity, done, total)
