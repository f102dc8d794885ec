"""The default merge, whose steps consult trained networks.

The features are part of a model's format. Their small offsets keep logarithms and ratios finite,
and their limits keep long recordings within the range of training. Every stored model was fitted
to these very numbers, so none can change without a new format.
"""
