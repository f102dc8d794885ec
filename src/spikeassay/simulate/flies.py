"""A two-choice experiment on flies, with known preferences."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Seed
from spikeassay.core.errors import InputError, require_at_least

_STRAINS = {"flies1": 0.95, "flies2": 0.9, "flies3": 0.55}


def fly_tables(
    preferences: Mapping[str, float] | None = None,
    *,
    n_tubes: int = 20,
    n_flies: int = 100,
    concentration: float = 12.0,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Simulate tubes of flies that choose between a pear and an apple scent.

    Parameters
    ----------
    preferences
        Each strain's true mean fraction on the pear side. By default 0.95, 0.9 and 0.55.
    n_tubes, n_flies
        Tubes a strain, and flies a tube.
    concentration
        Tubes differ: each draws its own preference from a beta distribution whose two
        parameters sum to this.
    rng
        A seed or a generator.

    Returns
    -------
    pandas.DataFrame
        A row a tube: ``strain``, ``pear`` and ``apple``.

    Examples
    --------
    >>> sa.simulate.fly_tables({"wild": 0.9}, n_tubes=2)
      strain  pear  apple
    0   wild    87     13
    1   wild    70     30
    """
    strains = pd.Series(dict(_STRAINS if preferences is None else preferences), dtype=float)
    require_at_least(1, n_tubes=n_tubes, n_flies=n_flies)
    if not (strains.between(0, 1, inclusive="neither").all() and concentration > 0):
        raise InputError(
            f"The preferences are {strains.tolist()} and the concentration is {concentration:g}. "
            "Give preferences strictly between 0 and 1, and a positive concentration."
        )
    random = np.random.default_rng(rng)
    means = np.repeat(strains.to_numpy(), n_tubes)
    pear = random.binomial(n_flies, random.beta(means * concentration, (1 - means) * concentration))
    strain = strains.index.repeat(n_tubes)
    return pd.DataFrame({"strain": strain, "pear": pear, "apple": n_flies - pear})
