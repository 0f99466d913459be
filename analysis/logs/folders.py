"""Reads what a log says about folders, apart from what the test runners say themselves."""

import re
from typing import NamedTuple

from analysis.logs.step_folders import root_of_step
from analysis.logs.steps import Step
from analysis.roots import UNKNOWN, is_subfolder, root_of_folder

_MAX_FOLDERS = 1000
# As actions/checkout prints it: Working directory is '/home/runner/work/shop/shop'
_CHECKOUT = re.compile(r"\nWorking directory is '([^'\n]{1,300})'")
# As pnpm and npm 6 start a script: > @shop/web@1.0.0 test:unit /home/runner/work/shop/shop/packages/web
_SCRIPT = re.compile(r"\n> \S[^\s@]*+@\S*+ (?P<name>\S++) (?P<folder>(?:[A-Za-z]:)?[/\\][^\n]{1,300})")
_RUNS_TESTS = re.compile(r"test|e2e|spec|cov|unit")


class Script(NamedTuple):
    """A script of a `package.json` that runs tests."""

    line_number: int
    root: str


class FolderFinder:
    def __init__(self) -> None:
        self._checkouts: list[str] = []
        self._scripts: list[Script] = []
        self._roots_of_steps: dict[Step, str] = {}

    def read(self, text: str, first_line: int) -> None:
        """Read some of a step's output. A newline precedes each of its lines."""
        if len(self._checkouts) + len(self._scripts) >= _MAX_FOLDERS:
            return
        self._checkouts += _CHECKOUT.findall(text)[:_MAX_FOLDERS]
        line_number = first_line
        counted_to = 0
        for match in _SCRIPT.finditer(text):
            line_number += text.count("\n", counted_to, match.start())
            counted_to = match.start()
            root = self.root_of(match["folder"])
            # A script at the top mostly starts the packages' scripts, which may not say where they run.
            if is_subfolder(root) and _RUNS_TESTS.search(match["name"]):
                self._scripts.append(Script(line_number, root))

    def root_of(self, folder: str) -> str:
        return root_of_folder(folder, self._checkouts)

    def root_of_step(self, step: Step) -> str:
        if step not in self._roots_of_steps:
            self._roots_of_steps = {step: root_of_step(step)}  # steps are read one after another
        return self._roots_of_steps[step]

    def root_of_script(self, after_line: int, until_line: int) -> str:
        """Return the root of the test scripts that started between two lines, if they agree on one."""
        roots = self.script_roots(after_line, until_line)
        if len(roots) == 1:
            return roots.pop()
        return UNKNOWN

    def script_roots(self, after_line: int, until_line: int) -> set[str]:
        return {script.root for script in self._scripts if after_line <= script.line_number <= until_line}
