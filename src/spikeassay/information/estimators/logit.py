"""Penalised multinomial logistic fits of P(condition | response level), many units at once."""

from dataclasses import dataclass

import numpy as np

from spikeassay.core.arrays import Floats

_INTERCEPT_RIDGE = 1e-5  # only pins down the constant that all conditions share
_TOLERANCE = 1e-4  # nats over all trials, where fitting noise gains half a nat a parameter
_MOST_STEPS = 100  # a safeguard only: the objective is concave, so Newton's method converges
_MOST_RANKS = 48  # with more levels, inverting the whole Hessian is usually quicker
_MOST_ENTRIES = 2**19  # of the largest array in fits with that many, so that it stays in cache
_MOST_HALVINGS = 30  # by then the step is a billionth of what it was


@dataclass(frozen=True, eq=False)
class LogitFit:
    """The fits of a batch of units.

    Attributes
    ----------
    weights
        ``(unit, condition, power)``.
    log_ratio
        ``(unit, condition, level)``: ln P(condition | level) - ln P(condition).
    degrees_of_freedom
        ``(unit, condition, power)``: how far the data, not the penalty, set each weight (0 to 1).
    """

    weights: Floats
    log_ratio: Floats
    degrees_of_freedom: Floats


def fit_logit(
    tables: Floats,
    basis: Floats,
    ridge: Floats,
    *,
    prior: Floats | None = None,
    start: Floats | None = None,
) -> LogitFit:
    """Fit P(s | level) ~ P(s) exp(w_s . basis[level]) by damped Newton steps.

    Parameters
    ----------
    tables
        ``(unit, condition, level)`` counts of trials.
    basis
        ``(unit, level, power)``, starting with the constant.
    ridge
        For each power but the constant, the penalty is half this times its squared weights.
    prior
        ``(condition, level)``: P(s), if it is not simply each condition's share of the trials.
    start
        The weights of a fit with fewer powers, which save steps.
    """
    step = max(_MOST_ENTRIES // (tables[0].size * basis.shape[2]), 1)
    if tables.shape[2] > _MOST_RANKS and len(tables) > step:
        parts = [slice(first, first + step) for first in range(0, len(tables), step)]
        starts = [None if start is None else start[part] for part in parts]
        fits = [
            vars(fit_logit(tables[part], basis[part], ridge, prior=prior, start=own)).values()
            for part, own in zip(parts, starts, strict=True)
        ]
        return LogitFit(*map(np.concatenate, zip(*fits, strict=True)))
    ridge = np.r_[_INTERCEPT_RIDGE, ridge]
    weights = np.zeros((*tables.shape[:2], ridge.size))
    if start is not None:
        weights[..., : start.shape[2]] = start
    active = np.arange(len(tables))
    for _ in range(_MOST_STEPS):
        problem = _Problem(tables[active], basis[active], ridge, prior)
        weights[active], gain = problem.improve(weights[active])
        active = active[gain > _TOLERANCE]
        if not active.size:
            break
    problem = _Problem(tables, basis, ridge, prior)
    log_ratio = problem.log_ratio(weights)
    variances = problem.curvature(problem.expected(log_ratio)).inverse_diagonal()
    return LogitFit(weights, log_ratio, 1 - ridge * variances)


@dataclass(frozen=True, eq=False)
class _Curvature:
    """The inverse of a Hessian that is one block a condition, less one rank a level.

    By Woodbury's identity it is ``blocks + coupling @ inv(core) @ coupling.T``, so the cost is
    linear in the number of conditions.
    """

    blocks: Floats
    coupling: Floats
    core: Floats

    def solve(self, gradient: Floats) -> Floats:
        projected = self.coupling.mT @ gradient.reshape(len(gradient), -1, 1)
        shared = self.coupling @ np.linalg.solve(self.core, projected)
        own: Floats = np.einsum("usij,usj->usi", self.blocks, gradient)
        return own + shared.reshape(own.shape)

    def inverse_diagonal(self) -> Floats:
        shared = np.sum(self.coupling.mT * np.linalg.solve(self.core, self.coupling.mT), axis=1)
        own: Floats = np.einsum("usii->usi", self.blocks)
        return own + np.reshape(shared, own.shape)


@dataclass(frozen=True, eq=False)
class _Hessian:
    """The Hessian itself, where there are more levels than weights."""

    matrix: Floats
    n_powers: int

    def solve(self, gradient: Floats) -> Floats:
        flat = gradient.reshape(len(gradient), -1, 1)
        return np.asarray(np.linalg.solve(self.matrix, flat)).reshape(gradient.shape)

    def inverse_diagonal(self) -> Floats:
        diagonal: Floats = np.einsum("uii->ui", np.linalg.inv(self.matrix))
        return diagonal.reshape(len(diagonal), -1, self.n_powers)


class _Problem:
    """The penalised likelihood of a batch of tables."""

    def __init__(self, tables: Floats, basis: Floats, ridge: Floats, prior: Floats | None) -> None:
        self.tables, self.basis, self.ridge, self.given = tables, basis, ridge, prior
        self.per_level = tables.sum(axis=1, keepdims=True)
        if prior is None:
            prior = tables.sum(axis=2, keepdims=True) / self.per_level.sum(axis=2, keepdims=True)
        self.prior = prior

    def log_ratio(self, weights: Floats) -> Floats:
        scores: Floats = weights @ self.basis.mT
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.einsum("...sk,...sk->...k", self.prior, _exp(scores)))[:, None]
        return scores

    def expected(self, log_ratio: Floats) -> Floats:
        counts: Floats = _exp(log_ratio) * self.prior * self.per_level
        return counts

    def objective(self, weights: Floats, log_ratio: Floats) -> Floats:
        likelihood: Floats = np.einsum("usk,usk->u", self.tables, log_ratio)
        penalty: Floats = np.einsum("usj,usj->u", weights, weights * self.ridge) / 2
        return likelihood - penalty

    def curvature(self, expected: Floats) -> _Curvature | _Hessian:
        n_units, n_levels, size = self.basis.shape
        products = (self.basis[..., None] * self.basis[..., None, :]).reshape(n_units, n_levels, -1)
        blocks = (expected @ products).reshape(n_units, -1, size, size) + np.diag(self.ridge)
        scaled = expected / np.sqrt(np.where(self.per_level > 0, self.per_level, 1))
        ranks = scaled[:, :, None] * np.ascontiguousarray(self.basis.mT)[:, None]
        if n_levels > max(_MOST_RANKS, blocks.shape[1] * size):
            flat = ranks.reshape(n_units, -1, n_levels)
            matrix = -(flat @ flat.mT)
            np.einsum("usisj->usij", matrix.reshape(n_units, *2 * blocks.shape[1:3]))[...] += blocks
            return _Hessian(matrix, size)
        blocks = np.asarray(np.linalg.inv(blocks), np.float64)
        coupling = (blocks @ ranks).reshape(n_units, -1, n_levels)
        return _Curvature(
            blocks, coupling, np.eye(n_levels) - ranks.reshape(coupling.shape).mT @ coupling
        )

    def improve(self, weights: Floats) -> tuple[Floats, Floats]:
        """Take one Newton step, halved until it helps; return the weights and the gain."""
        log_ratio = self.log_ratio(weights)
        expected = self.expected(log_ratio)
        gradient = (self.tables - expected) @ self.basis - self.ridge * weights
        step = self.curvature(expected).solve(gradient)
        before = self.objective(weights, log_ratio)
        gain = np.zeros(len(weights))
        pending, problem = np.arange(len(weights)), self
        for _ in range(_MOST_HALVINGS):
            trial = weights[pending] + step[pending]
            gain[pending] = problem.objective(trial, problem.log_ratio(trial)) - before[pending]
            pending = pending[gain[pending] < -1e-9]  # worse by more than rounding error
            if not pending.size:
                break
            step[pending] /= 2
            problem = _Problem(self.tables[pending], self.basis[pending], self.ridge, self.given)
        return weights + step, gain


def _exp(x: Floats) -> Floats:
    """Exponentiate, staying clear of subnormal numbers, which are slow."""
    return np.exp(np.maximum(x, -100.0))
