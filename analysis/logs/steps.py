"""A job's steps, as GitHub's runner marks them in the log."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.logs.window import Lines, Window
from analysis.results import Cause

SET_UP = "Set up job"
START_CONTAINERS = "Initialize containers"
POST = "Post job cleanup"
COMPLETE = "Complete job"

# A line that opens a step or says how one went. A script's first line follows its heading.
MARK = re.compile(
    r"\n(?:##\[(?:group\](?P<run>Run [^\n]++)(?=(?:\n(?P<next>[^\n]*+))?)"
    r"|error\](?P<error>[^\n]*+)"
    r"|warning\](?P<attempt>Attempt \d++ failed)[^\n]*+)"
    r"|(?P<post>Post job cleanup\.|Stop and remove container: [^\n]++)(?![^\n])"
    r"|(?P<complete>Cleaning up orphan processes)(?![^\n])"
    r"|(?P<set_up>Current runner version: )[^\n]*+)"
)
_ACTION = re.compile(r"Run (?:[\w.-]++/[\w./-]++@\S++|docker://\S++|\./\.github/[\w./-]++)")
_LOCAL_PATH = re.compile(r"Run \./[\w./-]*+")
# Run '/home/runner/k8s/index.js', above the line: shell: /home/runner/externals/node20/bin/node {0}
_CONTAINER_HOOK = re.compile(r"Run '[^']+\.js'\nshell: .*node(?:\.exe)?\"? \{0\}")
_EXITED = re.compile(
    r"Process completed with exit code|(?:Error: )?The process '[^']*+' failed with exit code"
    r"|Docker run failed with exit code|(?:Bash|PowerShell|Cmd\.exe) exited with code|Final attempt failed"
    r"|(?:Error: )?failed to run script step: (?:Error: )?command terminated with non-zero exit code"
    r"|Executing the custom container implementation failed"
)
_COULD_NOT_RUN = re.compile(
    r"An error occurred trying to start process|Unable to process (?:file )?command|Can't find 'action\.yml'"
    r"|\S++ command not found|(?:System\.IO\.IOException: )?No space left on device|The template is not valid"
)
# The runner's own words for why it ended a step.
_STOPS = (
    ("The runner has received a shutdown signal", Cause.RUNNER),
    ("Operating system is shutting down for computer", Cause.RUNNER),
    ("lost communication with the server", Cause.RUNNER),
    ("has exceeded the maximum execution time", Cause.TIMEOUT),
    ("' has timed out after", Cause.TIMEOUT),
    ("The action has timed out", Cause.TIMEOUT),
    ("Final attempt failed. Timeout of", Cause.TIMEOUT),
    ("The operation was canceled.", Cause.CANCELLED),
    ("A task was canceled.", Cause.CANCELLED),
)


class ErrorLine(NamedTuple):
    number: int
    text: str


@dataclass(slots=True, eq=False)
class Step:
    name: str  # empty where the log has no headings
    first_line: int  # of its output, after the heading
    last_line: int = 0
    script: str = ""  # the heading's lines: command, shell, inputs and environment
    checksum: int = 0  # of the whole heading; equal for a command that is repeated
    attempt: int = 0  # counts the repeats of an action that retries a command
    error: ErrorLine | None = None  # the last
    exit: ErrorLine | None = None
    stop: ErrorLine | None = None
    stop_cause: Cause | None = None
    window: Window = field(default_factory=Window)  # held only while its lines may be needed
    is_action: bool = False  # the workflow says `uses:`, and not `run:`
    has_container_hook: bool = False

    @property
    def command(self) -> str:
        """The script that the step runs, without its shell and environment."""
        return self.script.partition("\nshell: ")[0].strip() or self.name.removeprefix("Run ")

    @property
    def is_our_gate(self) -> bool:
        """Whether it is the step of Flakeboard's action that sends the reports and asks the gate."""
        return "$GITHUB_ACTION_PATH/" in self.name and "action/send.sh" in self.name

    @property
    def is_our_test_command(self) -> bool:
        """Whether it is the step of Flakeboard's action that runs the action's `run` input."""
        return "$GITHUB_ACTION_PATH/" in self.name and "action/run-tests.sh" in self.name

    @property
    def is_clean_up(self) -> bool:
        return self.name in (POST, COMPLETE)

    @property
    def ending(self) -> ErrorLine | None:
        """The line that says that the step failed. In a script, any other error is an annotation."""
        is_script = self.name.startswith("Run ") and not self.is_action
        is_annotation = is_script and self.error and not _COULD_NOT_RUN.match(self.error.text)
        return self.stop or self.exit or (None if is_annotation else self.error)

    def note_error(self, line: ErrorLine) -> bool:
        """Whether the line is the runner's own, and so no part of the step's output."""
        self.error = line
        for words, cause in _STOPS:
            if words in line.text[:400] and (cause is not Cause.CANCELLED or line.text.startswith(words)):
                if self.stop_cause in (None, Cause.CANCELLED):
                    self.stop, self.stop_cause = line, cause
                return True
        if _EXITED.match(line.text):
            self.exit = self.exit or line
            return True
        return False

    def close(self, last_line: int, window: Window) -> None:
        self.last_line, self.window = last_line, window
        if self.error and self.is_action and not (self.exit or self.stop):
            # An action that goes on to run more commands, as a checkout does when it retries, got over it.
            after = window.between(self.error.number + 1, last_line).lines
            if any(line.startswith(("[command]", "##[group]")) for line in after):
                self.error = None

    def release(self) -> None:
        """Lets go of the text, once it is clear that the step won't be looked into."""
        self.window, self.script = Window(), ""

    def output(self, first: int = 0) -> Lines:
        """From line `first` to where the step ended, as far as that is still in view."""
        return self.window.between(max(first, self.first_line), self.end_line)

    @property
    def end_line(self) -> int:
        return self.ending.number if self.ending else self.last_line


def is_action(name: str, next_line: str) -> bool:
    """Return True if a step's heading names an action, and False if it starts a script."""
    if _LOCAL_PATH.fullmatch(name):
        # A local action may be in any folder. Only a script's heading goes on to repeat the path.
        return next_line.strip() in ("with:", "env:", "##[endgroup]")
    return bool(_ACTION.fullmatch(name))


def is_container_hook(name: str, next_line: str) -> bool:
    """Return True for the second heading that a Kubernetes runner gives each step."""
    return bool(_CONTAINER_HOOK.fullmatch(f"{name}\n{next_line}"))


def is_heading(name: str, next_line: str) -> bool:
    """Tells a step from a group that a script opened and called "Run the tests"."""
    next_line = next_line.strip()
    return (
        next_line.startswith((name[4:44].strip(), "shell: "))
        or next_line in ("with:", "env:", "##[endgroup]")
        or bool(_ACTION.fullmatch(name))
    )


def is_exit_line(text: str) -> bool:
    return bool(_EXITED.match(text))
