"""Every analysis on experiments with drift, habits and confounds, where the truth is known."""
