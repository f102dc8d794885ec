"""The methods of an analysis, as paragraphs for a paper. Keep them in step with the sciences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spikeassay.core.windows import Window
from spikeassay.core.wording import span
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from spikeassay.commands.analyze.page import Analysis
    from spikeassay.decoding import SizeCurve

_TEST = (
    "Whether a unit's response depended on the condition was tested by permuting the labels; the "
    "statistic was the between-condition sum of squares of the first two orthonormal polynomials "
    "in the square root of the response. The false-discovery rate over a recording's units was "
    f"held at {SIGNIFICANCE_LEVEL:.0%} (Benjamini and Hochberg, 1995). "
)
INFORMATION_METHOD = (
    "Mutual information between condition and response was estimated from a penalised "
    "multinomial logistic model of the condition, quadratic in the square root of the response, "
    "less the bias expected from the model's degrees of freedom. What a quartic model and the "
    "full table of responses found beyond chance was added, weighted by the evidence for it. "
    "Estimates were not clipped at zero."
)
_LDA = "linear discriminant analysis (its covariance shrunk towards a multiple of the identity)"
_FITS = (
    "Mean responses were fitted by bounded least squares with a baseline and Gaussian lobes of "
    "one width (two opposite ones for directions), with percentile intervals from resampling "
    "within condition."
)
_COMPARISON = (
    " For comparison we give Rolls's binned estimate with its first-order bias subtracted (Panzeri "
    "and Treves, 1996), and the uncorrected sparseness of the condition means (Treves and Rolls, "
    "1991)."
)


def methods(analyses: Sequence[Analysis], *, baseline: Window | None) -> list[str]:
    """Describe what was done to these recordings, and nothing that was not."""
    filled = {name for a in analyses for name in a.units.columns[a.units.notna().any()]}
    paragraphs = [
        _TEST * ("p_value" in filled) + INFORMATION_METHOD + _COMPARISON,
        " ".join(_angles(filled, baseline)),
        _FITS
        * any(
            a.fits is not None and bool(a.fits.table["baseline"].notna().any()) for a in analyses
        ),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _range(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    return span(ordered[0], ordered[-1])


def _angles(filled: set[str], baseline: Window | None) -> Iterable[str]:
    """The sentences on selectivity, given the columns of the unit table that hold a number."""
    for kind, angle in (("orientation", "twice the angle"), ("direction", "the angle itself")):
        if f"{kind}_vector_raw" in filled:
            yield (
                f"{kind.capitalize()} selectivity and the preferred {kind} were taken from the "
                f"tuning curve's normalised mean vector at {angle}."
            )
    if filled & {"orientation_vector", "direction_vector"}:
        yield (
            "Vector lengths were corrected for sampling by subtracting the variance of the "
            "condition means from the squared numerator and denominator"
            f"{', before baseline subtraction' * bool(baseline)}; their 95% intervals are by the "
            "delta method."
        )
    if filled & {"orientation_p", "direction_p"}:
        yield (
            "Each vector was tested against zero by a Welch-type T² test with moderated "
            f"variances, at a false-discovery rate of {SIGNIFICANCE_LEVEL:.0%} over units."
        )
    for index, other in (("osi", "orthogonal"), ("dsi", "opposite")):
        if index in filled:
            yield f"The classic {index.upper()} is (peak − {other})/peak, uncorrected."


def decoding_method(curves: Sequence[SizeCurve], decoder: str) -> str:
    """Describe how size curves were measured."""
    drawn = [curve.n_permutations for curve in curves if curve.n_permutations]
    folds = "" if any(curve.blocked for curve in curves) else "stratified "
    text = (
        f"The condition was decoded by {_LDA if decoder == 'lda' else f'the decoder {decoder}'}, "
        "with all fitting done within the training fold. We "
        "report balanced accuracy on held-out trials, averaged over "
        f"{_range(c.n_repeats for c in curves)} repeats of {folds}"
        f"{_range(c.n_folds for c in curves)}-fold cross-validation and "
        f"{_range(c.n_subsets for c in curves)} random subsets of units of each size. Its 95% "
        "interval is a Wilson interval whose variance over trials was doubled to allow for "
        "overlapping training sets."
    )
    if not drawn:
        return text
    return (
        f"{text} The accuracy of one further cross-validation was tested against "
        f"{_range(drawn)} permutations of the labels on the same folds."
    )
