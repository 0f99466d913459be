"""The questions that pages, API, bot and commands ask. They only read."""
