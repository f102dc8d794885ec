"""The hook through which parallel maps report their progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")
Tracker = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps an iterable of finished tasks, given their number and what they are for."""

_current: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


@contextmanager
def tracking(tracker: Tracker) -> Iterator[None]:
    """Report the progress of every parallel map inside the block to `tracker`."""
    token = _current.set(tracker)
    try:
        yield
    finally:
        _current.reset(token)


def tracked(finished: Iterable[Result], total: int, title: str) -> Iterable[Result]:
    """Pass results through whatever is tracking progress."""
    tracker = _current.get()
    return tracker(finished, total, title) if tracker else finished
