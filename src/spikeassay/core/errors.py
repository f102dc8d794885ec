"""The one error that bad input raises, and the checks that many functions share."""

from collections.abc import Iterable
from difflib import get_close_matches
from textwrap import shorten

from spikeassay.core.arguments import argument
from spikeassay.core.wording import listed


class InputError(ValueError):
    """Input that cannot be analysed. The message gives the place, the value and the remedy."""


def explained(error: Exception) -> str:
    """Say in one sentence what went wrong with the input, a file or the memory."""
    if isinstance(error, MemoryError):
        return "Out of memory. Use wider bins, or fewer units or trials."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def find_name(name: str, choices: Iterable[object], *, what: str) -> str:
    """Return the choice that `name` means, ignoring case and stray spaces.

    Raises
    ------
    InputError
        If there is none, or `name` is no string; the message suggests the nearest.
    """
    names = [str(choice) for choice in choices]
    options = f"Choose from: {listed(names, 20)}." if names else "There are none to choose from."
    if not isinstance(name, str):
        found = shorten(f"the {type(name).__name__} {name!r}", 60)
        raise InputError(f"Give the name of one {what}, and not {found}. {options}")
    if name in names:
        return name
    by_key = {choice.strip().casefold(): choice for choice in names}
    key = name.strip().casefold()
    if key in by_key:
        return by_key[key]
    nearest = get_close_matches(key, by_key, n=1, cutoff=0.5)
    hint = f' Did you mean "{by_key[nearest[0]]}"?' if nearest else ""
    raise InputError(f'There is no {what} "{name}".{hint} {options}')


def require_at_least(least: int, **counts: int | None) -> None:
    """Refuse any of the named counts that is given and below `least`."""
    for name, value in counts.items():
        if value is not None and value < least:
            raise InputError(f"{argument(name, value)} is too few. Give {least} or more.")
