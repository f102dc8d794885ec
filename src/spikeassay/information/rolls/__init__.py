"""Rolls's single-cell and multiple-cell programs.

Both take their responses from `trials`. `single` is ``infors_visnet``; `population`, with its
`decoder`, is ``inform_visnet``. His bins and bias term are in ``estimators/rolls.py``, because the
table of every unit's information uses them too. Thresholds and defaults are his.
"""
