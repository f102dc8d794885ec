"""The rank tests, offered here to users. Other sciences need them too, so they live in `stats`."""

from spikeassay.stats.ranks.kruskal import mann_whitney, rank_test
from spikeassay.stats.ranks.pairs import dunn

__all__ = ["dunn", "mann_whitney", "rank_test"]
