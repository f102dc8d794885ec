"""Data types, alignment, trial designs and resampling: what every science stands on."""
