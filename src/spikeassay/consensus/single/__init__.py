"""What one sorting alone says about its units: their accuracy, splits and duplicates."""
