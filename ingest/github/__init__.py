"""Reads GitHub Actions. A webhook, a poll or a backfill queues each run, and `runs` then fetches it."""
