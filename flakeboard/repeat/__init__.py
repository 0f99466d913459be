"""`flakeboard repeat`, which needs no Django and no server. See docs/reference/repeat.md."""
