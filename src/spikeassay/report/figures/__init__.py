"""Figures by topic: each panel beside its plot function."""
