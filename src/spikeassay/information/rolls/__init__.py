"""Rolls's single-cell and multiple-cell programs."""
