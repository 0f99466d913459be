"""What a log says about its job: the commit, the machine and the artifacts."""

import re

from analysis.logs.excerpts import redact_and_cut
from analysis.logs.steps import SET_UP, Step
from analysis.results import LogFacts

_LINES_READ = 200  # at the start or the end of a step
_MAX_ARTIFACTS = 500

_RUNNER_NAME = re.compile(r"\nRunner name: '([^\n]{1,200})'")
_MACHINE_NAME = re.compile(r"\nMachine name: '([^\n]{1,200})'")
_SYSTEM = re.compile(r"\n##\[group\]Operating System\n([^\n]++)")
_IMAGE = re.compile(r"\n##\[group\](?:Runner Image|Virtual Environment)\n[^\n]*+\nVersion: ([\w.-]{1,50})")
# HEAD is now at 1a2b3c4 Merge HEAD_SHA into BASE_SHA
_BASE_SHA = re.compile(r"\nHEAD is now at \w++ Merge [0-9a-f]{40} into ([0-9a-f]{40})\b")
# The line below: [command]/usr/bin/git log -1 --format=%H
_TESTED_SHA = re.compile(r" log -1 --format=[^\n]{1,10}\n'?([0-9a-f]{40})\b")
_ARTIFACT_ID = re.compile(r"Artifact ID (?:is )?(\d{1,18})\b", re.ASCII)
# A self-hosted runner doesn't name its system, but paths and tools do. The first hint that is found counts.
_SYSTEM_BY_HINT = {
    "\nshell: C:\\": "windows",
    '\n[command]"C:\\': "windows",
    "\nplatform win32 --": "windows",
    "\nWorking directory is '/Users/": "macos",
    "\nplatform darwin --": "macos",
    "\nWorking directory is '/": "linux",
    "\nplatform linux --": "linux",
}


class FactFinder:
    """Each fact is believed only from the step that prints it, never from a test's output."""

    def __init__(self) -> None:
        self.facts = LogFacts()

    def read(self, step: Step) -> None:
        """Add the facts of a step that has ended."""
        may_be_any_step = not step.name  # the log has no headings
        is_checkout = step.is_action and "checkout" in step.name.lower()
        is_upload = step.is_action and "artifact" in step.name and "download" not in step.name
        if may_be_any_step or step.name == SET_UP:
            self._read_set_up(_first_lines(step))
        if may_be_any_step or is_checkout:
            self._read_checkout(_last_lines(step))
        if may_be_any_step or is_upload:
            self._read_artifact_ids(_last_lines(step))
        if not self.facts.os:
            self.facts.os = _guess_system(step.heading + _first_lines(step))

    def _read_set_up(self, text: str) -> None:
        self.facts.runner_name = _find(_RUNNER_NAME, text)
        self.facts.runner_host = _find(_MACHINE_NAME, text)
        self.facts.image_version = _find(_IMAGE, text)
        system = _find(_SYSTEM, text).lower()
        if "windows" in system:
            self.facts.os = "windows"
        elif "mac" in system:
            self.facts.os = "macos"
        elif system:
            self.facts.os = "linux"

    def _read_checkout(self, text: str) -> None:
        """Note the commits. Of several checkouts, that of the pull request counts, or else the first."""
        if self.facts.base_sha:
            return
        base_sha = _find(_BASE_SHA, text)
        if base_sha or not self.facts.tested_sha:
            self.facts.base_sha = base_sha
            self.facts.tested_sha = _find(_TESTED_SHA, text)

    def _read_artifact_ids(self, text: str) -> None:
        artifact_ids = self.facts.artifact_ids
        for digits in _ARTIFACT_ID.findall(text):
            if len(artifact_ids) < _MAX_ARTIFACTS and int(digits) not in artifact_ids:
                artifact_ids.append(int(digits))


def _guess_system(text: str) -> str:
    for hint, system in _SYSTEM_BY_HINT.items():
        if hint in text:
            return system
    return ""


def _first_lines(step: Step) -> str:
    last_line = min(step.first_line + _LINES_READ, step.last_line)
    return "\n" + "\n".join(step.window.between(step.first_line, last_line).lines)


def _last_lines(step: Step) -> str:
    return "\n" + "\n".join(step.output(step.last_line - _LINES_READ).lines)


def _find(pattern: re.Pattern[str], text: str) -> str:
    """Return the pattern's group in its first match, redacted, or "" if there is no match."""
    match = pattern.search(text)
    if match is None:
        return ""
    return redact_and_cut(match[1])
