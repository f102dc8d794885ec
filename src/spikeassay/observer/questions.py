"""Yes/no questions about a stimulus."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.labels import code_labels
from spikeassay.core.wording import listed
from spikeassay.stats.prepared import Prepared

_ROUNDING = 1e-9  # a step of exactly the least change counts, however it was rounded


def rose(
    intensity: ArrayLike, *, by: float = 0.2, background: float = 0, onsets: ArrayLike | None = None
) -> Floats:
    """Ask whether the intensity rose since the stimulus before.

    Parameters
    ----------
    intensity
        One for each stimulus.
    by
        The least rise, as a share of the previous intensity.
    background
        An intensity to subtract first.
    onsets
        When each stimulus was shown. By default they are taken to be in order.

    Returns
    -------
    numpy.ndarray
        1 or 0 for each stimulus; NaN for the first shown, and after an intensity of zero.

    Examples
    --------
    >>> sa.observer.rose([50, 60, 65, 40])
    array([nan,  1.,  0.,  0.])
    """
    return _at_least(_change(intensity, background, onsets), by)


def changed(
    intensity: ArrayLike, *, by: float = 0.2, background: float = 0, onsets: ArrayLike | None = None
) -> Floats:
    """Ask whether the intensity rose or fell since the stimulus before.

    Parameters
    ----------
    intensity, background, onsets
        As for `rose`.
    by
        The least change either way, as a share of the previous intensity.

    Returns
    -------
    numpy.ndarray
        1 or 0 for each stimulus; NaN for the first shown, and after an intensity of zero.

    Examples
    --------
    >>> sa.observer.changed([50, 60, 65, 40])
    array([nan,  1.,  0.,  1.])
    """
    return _at_least(np.abs(_change(intensity, background, onsets)), by)


def _change(intensity: ArrayLike, background: float, onsets: ArrayLike | None) -> Floats:
    given = pd.Series(np.asarray(intensity))
    levels = pd.to_numeric(given, errors="coerce").astype(np.float64)
    if (text := given[levels.isna()].dropna()).size:
        name = getattr(intensity, "name", None) or "intensity"
        raise InputError(
            f'A change needs numbers in "{name}", which holds "{text.iloc[0]}". Give intensities.'
        )
    if onsets is not None:
        if np.shape(onsets) != levels.shape:
            raise InputError(f"Give one onset for each of the {levels.size:,} intensities.")
        levels = levels.iloc[np.argsort(np.asarray(onsets), kind="stable")]
    previous = (levels.shift() - background).abs()
    return (levels.diff() / previous.where(previous > 0)).sort_index().to_numpy()


def _at_least(change: Floats, by: float) -> Floats:
    if not by > 0:
        raise InputError(f"The least change is {100 * by:g}%. Give a positive one.")
    return np.where(np.isnan(change), np.nan, change >= by * (1 - _ROUNDING))


def centre_intensity(images: ArrayLike, centre: tuple[float, float], *, radius: float) -> Floats:
    """Average each image over the centre of a receptive field.

    Parameters
    ----------
    images
        ``(image, row, column)``, in grey.
    centre
        The row and the column, in pixels.
    radius
        Pixels at most this far from `centre` count.

    Returns
    -------
    numpy.ndarray
        An intensity for each image, as `rose` and `changed` take them.

    Examples
    --------
    >>> images = np.arange(18).reshape(2, 3, 3)
    >>> sa.observer.centre_intensity(images, (1, 1), radius=1)
    array([ 4., 13.])
    """
    stack = np.asarray(images)
    if stack.ndim != 3:
        raise InputError(f"The images are {stack.shape}. Give images x rows x columns, in grey.")
    rows, columns = np.ogrid[: stack.shape[1], : stack.shape[2]]
    inside = np.hypot(rows - centre[0], columns - centre[1]) <= radius
    if not inside.any():
        raise InputError(f"No pixel of {stack.shape[1:]} images is within {radius:g} of {centre}.")
    return np.asarray(stack[:, inside].mean(axis=1, dtype=np.float64))


def as_question(data: Prepared, yes: object) -> tuple[Prepared, str]:
    """Recode the conditions as no and yes; also return the condition that is yes."""
    conditions = data.design.conditions
    if yes is None and len(conditions) > 2:
        raise InputError(
            f'"{data.label}" has {len(conditions)} values ({listed(conditions)}), and an observer '
            f"answers yes or no. Name the yes with {argument('yes')}, or ask about a change."
        )
    names = conditions.astype(str).tolist()
    code = 1 if yes is None else _find_condition(yes, names, data)
    answers = (data.design.codes == code).astype(np.int64)
    design = replace(data.design, codes=answers, conditions=pd.Index(["no", "yes"]))
    return replace(data, design=design), names[code]


def _find_condition(value: object, names: list[str], data: Prepared) -> int:
    """Match by meaning, as labels are pooled: 0 is 0.0, and as an angle it is 360 too."""
    asked = str(value)
    if data.period and np.isfinite(pd.to_numeric(asked, errors="coerce")):
        asked = str(code_labels([asked], name=data.label, period=data.period).conditions[0])
    *known, code = code_labels([*names, asked], name=data.label).codes.tolist()
    if code in known:
        return int(known.index(code))
    return names.index(find_name(str(value), names, what=f"value of {data.label}"))
