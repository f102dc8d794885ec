"""Matlab and NumPy files."""
