"""Many penalised logistic regressions on one table, solved together by Newton-CG.

Each fit is a row of one weight matrix, so every gradient and Hessian-vector product is a single
matrix product with the shared data.
"""

import numpy as np

from spikeassay.core.arrays import Array, Ints

_CG_REDUCTION = 0.02  # of the squared residual: a rough Newton step serves, as another follows
# Fits converge long before these; they only stop a runaway.
_MOST_NEWTON, _MOST_CG, _MOST_HALVINGS = 100, 200, 20
_LEAST_SCORE = -60  # exp of anything lower is a subnormal float32, which is slow
_TINY = 1e-30  # keeps a converged fit from dividing zero by zero


class Logistic:
    """Minimises summed log-loss + |w|²/(2C), with a free intercept, on ``(trial, feature)`` data.

    Two classes have one weight vector, for class 1; more have one each. Weights are
    ``(fit, vector, feature + 1)``, the intercept last. Centred features converge soonest.
    """

    def __init__(
        self, values: Array, n_classes: int, *, c: float = 1.0, tolerance: float = 1e-4
    ) -> None:
        self.tolerance = tolerance  # the largest gradient, for each trial
        # Solving for rescaled weights is the same problem, and keeps float32 from overflowing.
        self.scale = np.append(np.abs(values).max(axis=0) / 1000, 1).clip(1).astype(np.float32)
        self.x = np.hstack([values, np.ones((len(values), 1))], dtype=np.float32) / self.scale
        self.squares = self.x**2
        self.classes = np.arange(n_classes)[None, 1 if n_classes == 2 else 0 :, None]
        self.ridge = np.array([1 / c] * values.shape[1] + [0], np.float32) / self.scale**2

    def fit(
        self,
        labellings: Ints,
        *,
        masks: Array | None = None,
        start: Array | None = None,
        trial_weights: Array | None = None,
    ) -> Array:
        """Fit each row of `labellings`, on the features in that row of `masks`.

        `trial_weights` is ``(fit, trial)``. Any of the three may have one row for all fits.
        """
        n_trials, width = self.x.shape
        n_fits = max(len(rows) for rows in (labellings, masks, trial_weights) if rows is not None)
        free = np.ones((n_fits, 1, width), np.float32)
        free[:, 0, :-1] = 1 if masks is None else masks
        emphasis = np.ones((n_fits, 1, n_trials), np.float32)
        emphasis[:, 0] = 1 if trial_weights is None else trial_weights
        targets = np.broadcast_to(labellings, (n_fits, n_trials))[:, None] == self.classes
        fitted = (
            np.zeros((n_fits, self.classes.size, width), np.float32)
            if start is None
            else start * self.scale * free
        )
        active, weights = np.arange(n_fits), fitted.copy()
        scores = self._scores(weights)
        for _ in range(_MOST_NEWTON):
            chances = self._chances(scores)
            gradient = (
                _times(emphasis * (chances - targets), self.x) + self.ridge * weights
            ) * free
            going = np.abs(gradient).max(axis=(1, 2)) > self.tolerance * emphasis.sum(axis=(1, 2))
            if not going.all():
                state = active, weights, scores, chances, gradient, targets, emphasis, free
                active, weights, scores, chances, gradient, targets, emphasis, free = (
                    rows[going] for rows in state
                )
            if not active.size:
                break
            step = self._newton_step(gradient, chances, emphasis, free)
            moves = self._scores(step)
            length = self._step_length(weights, step, scores, moves, targets, emphasis)
            weights += length * step
            scores += length * moves
            fitted[active] = weights
            # A fit that cannot improve in float32 is done.
            emphasis[length[:, 0, 0] == 0] = free[length[:, 0, 0] == 0] = 0
        return fitted / self.scale

    def _scores(self, weights: Array) -> Array:
        return _times(weights, self.x.T)

    def _chances(self, scores: Array) -> Array:
        if self.classes.size == 1:
            return np.asarray(0.5 + 0.5 * np.tanh(0.5 * scores))
        odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _LEAST_SCORE))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _response(self, chances: Array, moves: Array) -> Array:
        """How the chances change as the scores move."""
        pulled = chances * moves
        return np.asarray(
            pulled
            - chances * (pulled if self.classes.size == 1 else pulled.sum(axis=1, keepdims=True))
        )

    def _newton_step(self, gradient: Array, chances: Array, emphasis: Array, free: Array) -> Array:
        """Conjugate gradients, preconditioned by the Hessian's diagonal."""
        curvature = emphasis * chances * (1 - chances)
        scale = free / (_times(curvature, self.squares) + self.ridge + np.float32(1e-6))
        step, residual = np.zeros_like(gradient), -gradient
        direction = scale * residual
        size = first = _dot(residual, direction)
        for _ in range(_MOST_CG):
            moves = self._scores(direction)
            moves = (
                curvature * moves
                if self.classes.size == 1
                else emphasis * self._response(chances, moves)
            )
            product = _times(moves, self.x) + self.ridge * direction
            length = size / np.maximum(_dot(direction, product), _TINY)
            step += length * direction
            residual -= length * product
            scaled = scale * residual
            size, before = _dot(residual, scaled), size
            if np.mean(size / np.maximum(first, _TINY)) < _CG_REDUCTION:
                break
            direction = scaled + size / np.maximum(before, _TINY) * direction
        return step

    def _step_length(
        self,
        weights: Array,
        step: Array,
        scores: Array,
        moves: Array,
        targets: Array,
        emphasis: Array,
    ) -> Array:
        """One Newton step along the line from length 1, then halving until the loss has fallen."""
        slope, bend = _dot(self.ridge * weights, step), _dot(self.ridge * step, step)
        weighted, chances = emphasis * moves, self._chances(scores + moves)
        first = _dot(chances - targets, weighted) + slope + bend
        second = _dot(self._response(chances, moves), weighted) + bend
        length: Array = np.clip(1 - first / np.maximum(second, _TINY), 0.25, 2)
        before, gain = self._normaliser(scores), _dot(targets.astype(np.float32), weighted)
        for _ in range(_MOST_HALVINGS):
            change = _dot(self._normaliser(scores + length * moves) - before, emphasis)
            worse = change + length * (slope - gain + length * bend / 2) > 0
            if not worse.any():
                return length
            length[worse] /= 2
        length[worse] = 0
        return length

    def _normaliser(self, scores: Array) -> Array:
        """The log of the summed odds; a trial's loss is this less its own class's score."""
        if self.classes.size == 1:
            return np.asarray(
                np.maximum(scores, 0)
                + np.log(1 + np.exp(np.maximum(-np.abs(scores), _LEAST_SCORE)))
            )
        top = scores.max(axis=1, keepdims=True)
        return np.asarray(
            top + np.log(np.exp(np.maximum(scores - top, _LEAST_SCORE)).sum(axis=1, keepdims=True))
        )


def _times(rows: Array, matrix: Array) -> Array:
    product: Array = rows.reshape(-1, rows.shape[-1]) @ matrix
    return product.reshape(*rows.shape[:-1], matrix.shape[1])


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1)))[:, None, None]
