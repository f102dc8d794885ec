"""Making a labelling of the cube separable: by greedy flips, or at provably least loss."""

from time import monotonic

import numpy as np

from spikeassay.core.arrays import Array, Bools, Floats, Ints
from spikeassay.observer.cube import bits_of
from spikeassay.observer.separable import pair_sums, separating_rule, signed_words, tally

LOSS_TOLERANCE = 1e-11  # losses this close differ by rounding error
_SCALE = 1e6  # the solver's tolerances are absolute
_LEAST_COST = 1e-15  # undoing a flip costs nothing, and must not divide by zero
_CUTS_A_WORD = 4  # constraints added in a round, which keeps each integer program small
_LEAST_WEIGHT = 1e-9  # less is the solver's zero


def greedy_flips(advantage: Floats) -> Floats | None:
    """Flip the word that removes most violations for its loss until none is left; None if stuck."""
    sums, ideal = pair_sums(bits_of(advantage)), advantage > 0
    yes = ideal.copy()
    tallies = np.array([tally(sums, ~yes), tally(sums, yes)], np.int32)
    while tallies[0].astype(np.int64) @ tallies[1]:
        # What each word's pairs would meet, were it a no and were it a yes.
        as_no, as_yes = (tallies[1 - side][sums[yes == side]].sum(axis=0) for side in (0, 1))
        removed = np.where(yes, as_yes - as_no, as_no - as_yes)
        word = np.argmax(removed / np.where(yes == ideal, np.abs(advantage), 0).clip(_LEAST_COST))
        if removed[word] <= 0:
            return None
        others = np.arange(yes.size) != word
        tallies[int(yes[word]), sums[word, others & (yes == yes[word])]] -= 1
        yes[word] = not yes[word]
        tallies[int(yes[word]), sums[word, others & (yes == yes[word])]] += 1
    return separating_rule(yes)


def exact_optimum(
    advantage: Floats, known_loss: float, time_limit: float
) -> tuple[Floats | None, float]:
    """Search for a rule that loses less than `known_loss`; return it, or None, and a lower bound.

    One binary label a word is optimised under the constraints that have been violated so far, so
    every solved round bounds the loss from below.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array, vstack

    deadline, sums = monotonic() + time_limit, pair_sums(bits_of(advantage))
    yes, bound, blocks, limits = advantage > 0, 0.0, [], []
    while bound < known_loss - LOSS_TOLERANCE:
        cuts = _violations(sums, yes, np.abs(advantage))
        if not cuts.size:
            if (rule := separating_rule(yes)) is not None:
                return rule, bound
            cuts = _certificate(yes)[None]
        # Each row of words may not keep all of its present labels.
        rows = np.repeat(np.arange(len(cuts)), cuts.shape[1])
        signs = np.where(yes[cuts], 1.0, -1.0).ravel()
        blocks.append(csr_array((signs, (rows, cuts.ravel())), (len(cuts), yes.size)))
        limits.append(yes[cuts].sum(axis=1) - 1)
        solved = milp(
            -_SCALE * advantage,
            integrality=np.ones(yes.size, np.int64),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(vstack(blocks), ub=np.concatenate(limits)),
            options={"mip_rel_gap": 0, "time_limit": max(deadline - monotonic(), 0)},
        )
        if solved.status != 0:
            break
        yes = np.asarray(solved.x) > 0.5
        bound = float(np.abs(advantage)[yes != (advantage > 0)].sum())
    return None, bound


def _violations(sums: Array, yes: Bools, cost: Floats) -> Ints:
    """``(violation, 4)``: the words of opposite vectors, those that cost most to mend first."""
    first, second = np.triu_indices(yes.size, 1)
    alike = np.flatnonzero(yes[first] == yes[second])
    alike = alike[np.argsort(np.minimum(cost[first[alike]], cost[second[alike]]), kind="stable")]
    first, second = first[alike], second[alike]
    side, total = yes[first].astype(np.int64), sums[first, second]
    costliest = np.full((2, sums[-1, -1] + 1), -1)
    np.maximum.at(costliest, (side, total), np.arange(alike.size))
    partner = costliest[1 - side, total]
    pairs = np.flatnonzero(partner >= 0)
    pairs = pairs[np.argsort(-np.minimum(pairs, partner[pairs]), kind="stable")]
    pairs = pairs[: _CUTS_A_WORD * yes.size]
    return np.column_stack([word[p] for p in (pairs, partner[pairs]) for word in (first, second)])


def _certificate(yes: Bools) -> Ints:
    """Words whose labels no rule can give together: a weighted sum of them, signed, is zero."""
    from scipy.optimize import linprog

    balance = np.vstack([signed_words(yes).T, np.ones(yes.size)])
    solved = linprog(np.zeros(yes.size), A_eq=balance, b_eq=np.eye(len(balance))[-1])
    return np.flatnonzero(np.asarray(solved.x) > _LEAST_WEIGHT)
