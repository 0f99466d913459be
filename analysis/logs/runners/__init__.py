"""A module per test runner. `base` says how to write one, and `table` lists them."""
