"""A simulated repository to look around in. Every run, test and team in it is made up."""

from ingest.demo.lifecycle import Progress, find, is_loaded, progress, remove, start, wait_for

__all__ = ["Progress", "find", "is_loaded", "progress", "remove", "start", "wait_for"]
