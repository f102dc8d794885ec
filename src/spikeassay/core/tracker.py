"""The hook through which parallel maps report their progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Tracker = Callable[[Iterable[Any], int, str], Iterable[Any]]
"""Wraps an iterable of finished tasks, given their number and what they are for."""

current: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


@contextmanager
def tracking(tracker: Tracker) -> Iterator[None]:
    """Report the progress of every parallel map inside the block to `tracker`."""
    token = current.set(tracker)
    try:
        yield
    finally:
        current.reset(token)
