"""Answers the client's questions. A server and a local command both come here, so they print the same."""
