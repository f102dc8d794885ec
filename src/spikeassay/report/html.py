"""From a `Page` to one HTML file that needs no network."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from math import isfinite
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.version import __version__
from spikeassay.report.page import Browser, Column, Page
from spikeassay.report.panels import RAMP, Axis, Panel

_ASSETS = Path(__file__).with_name("assets")
_NAN = 2**16 - 1  # the last 16-bit code marks a missing number


def render(page: Page) -> str:
    """Write a page as HTML, with its style, script and data inside.

    Parameters
    ----------
    page
        The report, as plain data.

    Returns
    -------
    str
        A whole document that makes no network request. Save it as UTF-8.

    Examples
    --------
    >>> html = sa.report.render(sa.report.Page("V1", findings=["Tuned at q < 0.01."]))
    >>> "Tuned at q &lt; 0.01." in html
    True
    """
    pool = _Pool()
    data = {
        "figures": [pool.pack(panel) for section in page.sections for panel in section.panels],
        "browser": page.browser and _pack_browser(page.browser, pool),
        "pool": pool.entries,
        "ramp": RAMP,
    }
    script = _asset("draw.js") + _asset("page.js")
    return _template().render(
        page=page,
        data=data,
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_asset("page.html"), globals={"zip": zip})


class _Pool:
    """Stores once whatever panels share: arrays, texts, lists of names and axes."""

    def __init__(self) -> None:
        self.entries: list[object] = []
        self._positions: dict[object, int] = {}

    def pack(self, item: Any) -> dict[str, Any]:
        """Turn a panel, axis or mark into JSON in which each field is a position in the pool."""
        packed: dict[str, Any] = {}
        for name, value in vars(item).items():
            if isinstance(item, Panel) and name == "marks":
                packed[name] = [self.pack(m) | {"kind": self._add(type(m).__name__)} for m in value]
            elif value is not None and value is not False:
                packed[name] = self._add(value)
        return packed

    def _add(self, value: Any) -> int:
        key = value
        if isinstance(value, np.ndarray):
            value = _quantise(value)
            key = ("array", *value.values())
        elif isinstance(value, Axis):
            value = self.pack(value)
            key = ("axis", *value.items())
        position = self._positions.setdefault(key, len(self.entries))
        if position == len(self.entries):
            self.entries.append(value)
        return position


def _quantise(array: Array) -> dict[str, object]:
    """Store numbers as ``low + step * code``: small integers exactly, the rest finer than ink."""
    finite = np.isfinite(array)
    values = array[finite].astype(np.float64)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    whole = array.dtype.kind in "iu" and high - low < _NAN
    step = 1 if whole else (high - low) / (_NAN - 1) or 1
    codes = np.full(array.shape, _NAN, "<u2")
    codes[finite] = np.rint((values - low) / step)
    size = 1 if whole and high - low < 2**8 else 2
    text = b64encode(codes.astype(f"<u{size}").tobytes()).decode()
    return {"codes": text, "size": size, "low": low, "step": step, "width": array.shape[-1]}


def _pack_browser(browser: Browser, pool: _Pool) -> dict[str, object]:
    return {
        "columns": [{"texts": c.texts(), "numbers": _numbers(c)} for c in browser.columns],
        "rows": [
            {"title": row.title, "text": row.text, "panels": [pool.pack(p) for p in row.panels]}
            for row in browser.rows
        ],
    }


def _numbers(column: Column) -> list[float | None] | None:
    if not column.numeric:
        return None
    values = column.values.to_numpy(np.float64, na_value=np.nan).tolist()
    return [value if isfinite(value) else None for value in values]  # JSON has no NaN
