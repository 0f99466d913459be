"""The brief: one Markdown document for whoever will fix a test or a cluster. See docs/tasks/laptop.md."""

from verdicts.brief.data import brief_as_json, repeat_as_json
from verdicts.brief.document import render, write_brief
from verdicts.brief.loading import Brief

__all__ = ["Brief", "brief_as_json", "render", "repeat_as_json", "write_brief"]
