"""Races against peers. Each module has a function `races` that yields its rows."""
