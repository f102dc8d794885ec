"""The one error that bad input raises, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import SupportsInt


class InputError(ValueError):
    """Input that cannot be analysed. The message gives the place, the value and the remedy."""


def explained(error: Exception) -> str:
    """Say in one sentence what went wrong with the input, a file or the memory."""
    if isinstance(error, MemoryError):
        return "Out of memory. Use wider bins, or fewer units or trials."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def counted(n: SupportsInt, noun: str) -> str:
    """Write a number with its noun: ``1 trial``, ``1,200 trials``."""
    return f"{int(n):,} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def find_name(name: str, choices: Iterable[object], *, what: str) -> str:
    """Return the choice that `name` means, ignoring case and stray spaces.

    Raises
    ------
    InputError
        If there is none; the message suggests the nearest.
    """
    names = [str(choice) for choice in choices]
    if name in names:
        return name
    by_key = {choice.strip().casefold(): choice for choice in names}
    key = name.strip().casefold()
    if key in by_key:
        return by_key[key]
    nearest = get_close_matches(key, by_key, n=1, cutoff=0.5)
    hint = f' Did you mean "{by_key[nearest[0]]}"?' if nearest else ""
    options = f"Choose from: {listed(names, 20)}." if names else "There are none to choose from."
    raise InputError(f'There is no {what} "{name}".{hint} {options}')


def require_at_least(least: int, **counts: int | None) -> None:
    """Refuse any of the named counts that is given and below `least`."""
    for name, value in counts.items():
        if value is not None and value < least:
            raise InputError(f"{name} is {value}. Give {least} or more.")
