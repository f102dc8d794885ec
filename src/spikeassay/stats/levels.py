"""The conventional levels, each stated once."""

CONFIDENCE_LEVEL = 0.95
"""The default coverage of every interval."""

SIGNIFICANCE_LEVEL = 0.05
"""The p or q value below which a result is called significant."""
