"""Naming an argument in a message, in the way that the person who reads it would give it."""

from collections.abc import Callable
from contextvars import ContextVar

Spelling = Callable[[str, object], str]


def _as_keyword(name: str, value: object) -> str:
    if value is None:
        return f"{name}="
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_keyword)
"""How arguments are written. The command line sets it, so that the same messages name flags."""


def argument(name: str, value: object = None) -> str:
    """Write an argument: ``time_unit="ms"`` for Python, and ``--time-unit ms`` for a command."""
    return spelling.get()(name, value)
