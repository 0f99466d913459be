"""The commands for a laptop. They start quickly, so nothing here imports Django until it needs local data."""
