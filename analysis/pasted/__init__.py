"""Reads what a person pastes into Look up: a piece of a log, a line that names a test, or an address."""
