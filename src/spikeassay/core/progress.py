"""Progress bars for long work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from time import monotonic
from typing import TypeVar

Result = TypeVar("Result")

_PATIENCE = 0.5  # seconds; quicker work shows no bar
_wanted: ContextVar[bool] = ContextVar("progress_bars", default=False)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar, in the terminal or notebook, for each long step inside a ``with`` block.

    Returns
    -------
    context manager
        Outside it, nothing is shown.

    Examples
    --------
    >>> counts = sa.align(sa.simulate.grating_experiment())
    >>> with sa.progress_bars():
    ...     bits = sa.information.per_unit(counts, "direction")
    """
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


def tracked(finished: Iterable[Result], total: int, title: str) -> Iterator[Result]:
    """Pass on the results of `total` tasks, with a bar if one is wanted and they take long."""
    started, results = monotonic(), iter(finished)
    for done, result in enumerate(results):
        if not _wanted.get() or monotonic() - started < _PATIENCE:
            yield result
            continue
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        unseen = not (console.is_terminal or console.is_jupyter)
        rest = chain([result], results)
        yield from track(rest, title, total, done, console=console, transient=True, disable=unseen)
