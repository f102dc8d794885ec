"""Progress bars for long work."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from time import monotonic
from typing import Any

from spikeassay.core.tracker import tracking

_PATIENCE = 0.5  # seconds; quicker work shows no bar


def progress_bars() -> AbstractContextManager[None]:
    """Show a bar, in the terminal or notebook, for each long step inside a ``with`` block."""
    return tracking(_track)


def _track(finished: Iterable[Any], total: int, title: str) -> Iterator[Any]:
    started, results = monotonic(), iter(finished)
    for done, result in enumerate(results):
        if monotonic() - started < _PATIENCE:
            yield result
            continue
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        unseen = not (console.is_terminal or console.is_jupyter)
        rest = chain([result], results)
        yield from track(rest, title, total, done, console=console, transient=True, disable=unseen)
