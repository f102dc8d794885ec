"""What spikeassay stores: results folders and trained models."""
