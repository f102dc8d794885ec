"""Notes and methods sentences, written down by the code that does the work.

A reader or an analysis calls `note` where it drops or assumes something, and `state_method` where
it applies a method. The sentences go into the innermost open `logbook`, and from there into each
one around it. So no function hands them on, and the methods text tells only of code that ran.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass
class Logbook:
    """What was dropped or assumed, and what was done: each sentence once, in the order written."""

    notes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()


_open: ContextVar[Logbook | None] = ContextVar("logbook", default=None)


def note(*sentences: str) -> None:
    """Record what was dropped or assumed."""
    if book := _open.get():
        book.notes = tuple(dict.fromkeys([*book.notes, *sentences]))


def state_method(*sentences: str) -> None:
    """Record what was done, in words that are fit for a paper's methods."""
    if book := _open.get():
        book.methods = tuple(dict.fromkeys([*book.methods, *sentences]))


def inherit(source: Any) -> None:
    """Record the notes and methods that an input brings with it, if any."""
    held = getattr(source, "attrs", None) or getattr(source, "__dict__", {})
    note(*held.get("notes", ()))
    state_method(*held.get("methods", ()))


@contextmanager
def logbook(about: str | None = None, *, private: bool = False) -> Iterator[Logbook]:
    """Collect the sentences of a block, and pass them outwards if it succeeds.

    Parameters
    ----------
    about
        A name, such as a recording's, that is put before each note as it is passed on.
    private
        Pass nothing on: the block is a trial run, whose results the user does not see.
    """
    book = Logbook()
    token = _open.set(book)
    try:
        yield book
    finally:
        _open.reset(token)
    if not private:
        prefix = f"{about}: " if about else ""  # once, though an inner block was about the same
        note(*(prefix + sentence.removeprefix(prefix) for sentence in book.notes))
        state_method(*book.methods)


def logged(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function's result carry the notes and methods that were recorded while it ran.

    The result is a pandas or xarray object, or a dataclass with fields of those names.
    """

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        with logbook() as book:
            result: Any = function(*args, **kwargs)
        if hasattr(result, "attrs"):
            result.attrs.update(vars(book))
            return result
        news = {
            each.name: sentences
            for each in fields(result)
            if (sentences := vars(book).get(each.name)) and sentences != getattr(result, each.name)
        }
        return replace(result, **news) if news else result

    return run
