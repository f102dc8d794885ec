"""Designs and their nulls, permutation tests, intervals and q values: what every science shares."""
