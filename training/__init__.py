"""Rebuilding the merge model that comes with the package."""
