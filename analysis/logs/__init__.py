"""Reads GitHub Actions job logs and plain console output. See docs/reference/logs.md."""

from analysis.logs.green_diff import explain
from analysis.logs.reader import read_jobs, read_log

__all__ = ["explain", "read_jobs", "read_log"]
