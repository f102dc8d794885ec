"""Phy and Kilosort folders."""
