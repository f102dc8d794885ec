"""Estimators of one unit's information."""
