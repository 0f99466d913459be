"""The inbox's kinds of GitHub work, and the function that does each."""

HANDLERS: dict[str, str] = {}
