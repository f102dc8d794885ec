"""The decoders, each fitted to many labellings or subsets of units at once."""
