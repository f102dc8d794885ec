"""Measures of single units, of pairs of units and of waveforms."""
