"""Yes/no questions about a stimulus."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.wording import listed
from spikeassay.stats.prepare import Prepared


def rose(intensity: ArrayLike, *, by: float = 0.2, background: float = 0.0) -> Floats:
    """Ask whether the intensity, less `background`, rose by at least this share of the last.

    Gives 1 or 0 for each stimulus in the order shown, and NaN for the first and after a zero.
    """
    return _at_least(_change(intensity, background), by)


def changed(intensity: ArrayLike, *, by: float = 0.2, background: float = 0.0) -> Floats:
    """As `rose`, for a change either way."""
    return _at_least(np.abs(_change(intensity, background)), by)


def _change(intensity: ArrayLike, background: float) -> Floats:
    adjusted = np.asarray(intensity, np.float64) - background
    previous = np.abs(np.concatenate([[np.nan], adjusted[:-1]]))
    return np.diff(adjusted, prepend=np.nan) / np.where(previous > 0, previous, np.nan)


def _at_least(change: Floats, by: float) -> Floats:
    if not by > 0:
        raise InputError(f"The least change is {by:g}. Give a positive one.")
    return np.where(np.isnan(change), np.nan, change >= by * (1 - 1e-9))


def centre_intensity(images: ArrayLike, centre: tuple[float, float], *, radius: float) -> Floats:
    """Average ``(image, row, column)`` within `radius` pixels of `centre` (row, column)."""
    stack = np.asarray(images)
    if stack.ndim != 3:
        raise InputError(
            f"The images have shape {stack.shape}. Give images x rows x columns, in grey."
        )
    rows, columns = np.ogrid[: stack.shape[1], : stack.shape[2]]
    inside = np.hypot(rows - centre[0], columns - centre[1]) <= radius
    if not inside.any():
        raise InputError(
            f"No pixel of the {stack.shape[1]} x {stack.shape[2]} images lies within {radius:g} "
            f"of {centre}."
        )
    return np.asarray(stack[:, inside].mean(axis=1, dtype=np.float64))


def as_question(data: Prepared, yes: Any) -> tuple[Prepared, str]:
    """Recode the conditions as no and yes; also return the condition that is yes."""
    conditions = data.design.conditions
    if yes is None and len(conditions) > 2:
        raise InputError(
            f'"{data.label}" has {len(conditions)} values ({listed(conditions)}), and an observer '
            "answers yes or no. Name the value that means yes (--yes), or ask about a change."
        )
    names = conditions.astype(str).tolist()
    name = names[1]
    if yes is not None:
        spelt = code_labels([yes], name="yes").conditions.astype(str)
        name = find_name("".join(spelt), names, what=f"value of {data.label}")
    codes = (data.design.codes == names.index(name)).astype(np.int64)
    return replace(
        data, design=replace(data.design, codes=codes, conditions=pd.Index(["no", "yes"]))
    ), name
