"""The information in a few units' joint responses, split into four terms (Pola et al. 2003)."""

import numpy as np

from spikeassay.core.arrays import Array, Floats

TERMS = ("linear", "signal_similarity", "correlation_independent", "correlation_dependent")
_TINY = 1e-300  # stands in for a probability of 0, so that 0 log 0 and 0/0 come out as 0


def breakdown(tables: Array, n_members: int) -> Floats:
    """Return the plug-in `TERMS` in bits, ``(4, ...)``; their sum is the joint information.

    `tables` counts trials by ``(..., condition, level, ..., level)``, with a level axis a member.
    """
    lead = tables.shape[: -n_members - 1]
    # Tables go last, so that every sum runs along many of them at once.
    flat = tables.reshape(-1, *tables.shape[-n_members - 1 :])
    joint = np.moveaxis(flat, 0, -1).astype(np.float64, order="C")
    axes = tuple(range(1, 1 + n_members))
    joint /= joint.sum(axis=(0, *axes)).clip(1)
    prior = joint.sum(axis=axes, keepdims=True)
    h_prior = _entropy(prior)
    independent = prior
    h_members, h_members_given = np.zeros((2, joint.shape[-1]))
    for axis in axes:
        member = joint.sum(axis=tuple(a for a in axes if a != axis), keepdims=True)
        h_members += _entropy(member.sum(axis=0))
        h_members_given += _entropy(member) - h_prior
        independent = independent * (member / prior.clip(_TINY))
    words, words_independent = joint.sum(axis=0), independent.sum(axis=0)
    h_independent, chi = _entropy(words_independent), _entropy(words, words_independent)
    h_given = _entropy(joint) - h_prior
    terms = [
        h_members - h_members_given,
        h_independent - h_members,
        chi - h_independent,
        _entropy(words) - chi + h_members_given - h_given,
    ]
    return np.reshape(terms, (len(TERMS), *lead))


def _entropy(p: Floats, model: Floats | None = None) -> Floats:
    """-Σ p log2 `model` over all axes but the last; the model is p itself by default."""
    logs = np.log2((p if model is None else model).clip(_TINY))
    bits: Floats = -np.einsum("ij,ij->j", p.reshape(-1, p.shape[-1]), logs.reshape(-1, p.shape[-1]))
    return bits
