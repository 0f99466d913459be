"""What a log says about its job: the commit, the machine and the artifacts."""

import re

from analysis.logs.steps import SET_UP, Step
from analysis.logs.window import kept_text
from analysis.results import LogFacts

_LINES_READ = 200
_MOST_ARTIFACTS = 500

_RUNNER_NAME = re.compile(r"\nRunner name: '([^\n]{1,200})'")
_MACHINE_NAME = re.compile(r"\nMachine name: '([^\n]{1,200})'")
_SYSTEM = re.compile(r"\n##\[group\]Operating System\n([^\n]++)")
_IMAGE = re.compile(r"\n##\[group\](?:Runner Image|Virtual Environment)\n[^\n]*+\nVersion: ([\w.-]{1,50})")
_MERGE = re.compile(r"\nHEAD is now at \w++ Merge [0-9a-f]{40} into ([0-9a-f]{40})\b")
_TESTED = re.compile(r" log -1 --format=[^\n]{1,10}\n'?([0-9a-f]{40})\b")
_ARTIFACT = re.compile(r"Artifact ID (?:is )?(\d{1,18})\b", re.ASCII)
# A self-hosted runner doesn't name its system, but paths and tools do.
_SYSTEM_HINTS = (
    ("windows", ("\nshell: C:\\", '\n[command]"C:\\', "\nplatform win32 --")),
    ("macos", ("\nWorking directory is '/Users/", "\nplatform darwin --")),
    ("linux", ("\nWorking directory is '/", "\nplatform linux --")),
)


class FactFinder:
    """Each fact is believed only from the step that prints it, never from a test's output."""

    def __init__(self) -> None:
        self.found = LogFacts()

    def read(self, step: Step) -> None:
        if step.name in (SET_UP, ""):
            self._read_set_up(_start(step))
        if not step.name or (step.is_action and "checkout" in step.name.lower()):
            self._read_checkout(_end(step))
        if not step.name or (step.is_action and "artifact" in step.name and "download" not in step.name):
            ids = dict.fromkeys([*self.found.artifact_ids, *map(int, _ARTIFACT.findall(_end(step)))])
            self.found.artifact_ids = list(ids)[:_MOST_ARTIFACTS]
        if not self.found.os:
            text = step.script + _start(step)
            self.found.os = next((os for os, hints in _SYSTEM_HINTS if any(h in text for h in hints)), "")

    def _read_set_up(self, text: str) -> None:
        self.found.runner_name = _first(_RUNNER_NAME, text)
        self.found.runner_host = _first(_MACHINE_NAME, text)
        self.found.image_version = _first(_IMAGE, text)
        if system := _first(_SYSTEM, text).lower():
            self.found.os = "windows" if "windows" in system else "macos" if "mac" in system else "linux"

    def _read_checkout(self, text: str) -> None:
        """Of several checkouts, that of the pull request counts, or else the first."""
        base = _first(_MERGE, text)
        if not self.found.base_sha and (base or not self.found.tested_sha):
            self.found.base_sha, self.found.tested_sha = base, _first(_TESTED, text)


def _start(step: Step) -> str:
    last = min(step.first_line + _LINES_READ, step.last_line)
    return "\n" + "\n".join(step.window.between(step.first_line, last).lines)


def _end(step: Step) -> str:
    return "\n" + "\n".join(step.output(step.last_line - _LINES_READ).lines)


def _first(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return kept_text(found[1]) if found else ""
