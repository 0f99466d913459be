"""Makes sense of a command that was run many times, for `flakeboard repeat`. See docs/reference/repeat.md."""
