"""Everything that speaks to GitHub or listens to it."""
