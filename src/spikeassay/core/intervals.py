"""Sets of time intervals, as ``(k, 2)`` arrays of starts and stops in seconds."""

import numpy as np

from spikeassay.core.arrays import Floats

ALWAYS = np.array([[-np.inf, np.inf]])


def merged(spans: Floats) -> Floats:
    """Sort the spans, join those that touch or overlap, and drop empty ones."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans):
        return spans
    starts, stops = spans[np.argsort(spans[:, 0])].T
    stops = np.maximum.accumulate(stops)
    is_gap = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.r_[True, is_gap]], stops[np.r_[is_gap, True]]])


def outside(spans: Floats) -> Floats:
    """Return all the time that the spans do not cover."""
    return merged(np.r_[-np.inf, merged(spans).ravel(), np.inf].reshape(-1, 2))


def without(spans: Floats, gaps: Floats) -> Floats:
    """Cut the gaps out of the spans."""
    return outside(np.vstack([outside(spans), gaps]))
