"""What SpikeInterface and the sorters that it runs save, read without SpikeInterface."""
