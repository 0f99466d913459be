"""The pages that show history. Views hold no logic: they ask `history.queries` and render."""
