"""Decides whether the root folders in a log can be believed."""

from dataclasses import replace

from analysis.logs.collector import Invocation, ResultCollector
from analysis.results import ParsedFile
from analysis.roots import UNKNOWN


def add_roots(parsed: ParsedFile, collector: ResultCollector) -> None:
    """Note each runner's roots. But if packages ran side by side, we can't tell whose a test is."""
    if any(_is_mingled(invocation) for invocation in collector.invocations):
        _drop_roots(parsed)
        return
    for invocation in collector.invocations:
        if invocation.root:
            parsed.roots.setdefault(invocation.runner, set()).add(invocation.root)


def _is_mingled(invocation: Invocation) -> bool:
    if invocation.has_several_roots:
        return True
    started_meanwhile = invocation.collector.folders.script_roots(
        invocation.first_line, invocation.line_number
    )
    return bool(invocation.root and started_meanwhile - {invocation.root})


def _drop_roots(parsed: ParsedFile) -> None:
    without_root = {test: test._replace(root=UNKNOWN) for test in set(parsed.tests)}
    parsed.tests = [without_root[test] for test in parsed.tests]
    for index, failure in enumerate(parsed.failures):
        if failure.test:
            parsed.failures[index] = replace(failure, test=failure.test._replace(root=UNKNOWN))
