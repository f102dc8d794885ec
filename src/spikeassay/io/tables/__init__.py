"""Tables of spikes, counts and trials, in text, Excel and Parquet files."""
