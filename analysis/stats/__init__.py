"""Pure functions from a history to rates, states, verdicts and hints."""
