"""Rank tests for many units at once."""
