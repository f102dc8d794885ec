"""Finding the spikes that the units of several sortings share."""
