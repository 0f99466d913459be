"""The client for GitHub's REST API, with its credentials and rate limit. Start at `connections`."""
