"""Reads JUnit XML, in the dialects that docs/reference/reports.md lists."""

from analysis.junit.reader import read_report

__all__ = ["read_report"]
