"""A job's steps, as GitHub's runner marks them in the log.

##[group]Run pytest                             the heading: the step's name,
pytest                                          its script,
shell: /usr/bin/bash -e {0}                     and its shell, inputs and environment
##[endgroup]
1 failed, 3 passed                              the output
##[error]Process completed with exit code 1.    the exit line, if it failed
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.logs.window import Lines, LogWindow
from analysis.results import Cause

# The steps that GitHub adds to a job, which have no heading of their own.
SET_UP = "Set up job"
START_CONTAINERS = "Initialize containers"
POST = "Post job cleanup"
COMPLETE = "Complete job"

# A line that starts a step or says how one went. `next_line` is looked at, but is no part of the match.
STEP_LINE = re.compile(
    r"\n(?:##\[(?:group\](?P<heading>Run [^\n]++)(?=(?:\n(?P<next_line>[^\n]*+))?)"
    r"|error\](?P<error>[^\n]*+)"
    r"|warning\](?P<attempt>Attempt \d++ failed)[^\n]*+)"  # from an action that retries a command
    r"|(?P<post>Post job cleanup\.|Stop and remove container: [^\n]++)(?![^\n])"
    r"|(?P<complete>Cleaning up orphan processes)(?![^\n])"
    r"|(?P<set_up>Current runner version: )[^\n]*+)"
)
# Run actions/checkout@v5, Run docker://alpine or Run ./.github/actions/setup
_ACTION = re.compile(r"Run (?:[\w.-]++/[\w./-]++@\S++|docker://\S++|\./\.github/[\w./-]++)")
# Run ./tools/publish
_LOCAL_PATH = re.compile(r"Run \./[\w./-]*+")
_LINES_AFTER_AN_ACTION = ("with:", "env:", "##[endgroup]")
# Run '/home/runner/k8s/index.js', above the line: shell: /home/runner/externals/node20/bin/node {0}
_CONTAINER_HOOK = re.compile(r"Run '[^']+\.js'\nshell: .*node(?:\.exe)?\"? \{0\}")
_EXIT_LINE = re.compile(
    r"Process completed with exit code|(?:Error: )?The process '[^']*+' failed with exit code"
    r"|Docker run failed with exit code|(?:Bash|PowerShell|Cmd\.exe) exited with code|Final attempt failed"
    r"|(?:Error: )?failed to run script step: (?:Error: )?command terminated with non-zero exit code"
    r"|Executing the custom container implementation failed"
)
# The runner's errors when it fails a script's step by itself, with no exit line.
_COULD_NOT_RUN = re.compile(
    r"An error occurred trying to start process|Unable to process (?:file )?command|Can't find 'action\.yml'"
    r"|\S++ command not found|(?:System\.IO\.IOException: )?No space left on device|The template is not valid"
)
# What the runner says, anywhere in an error, when it stops a step.
_STOP_PHRASES = {
    "The runner has received a shutdown signal": Cause.RUNNER,
    "Operating system is shutting down for computer": Cause.RUNNER,
    "lost communication with the server": Cause.RUNNER,
    "has exceeded the maximum execution time": Cause.TIMEOUT,
    "' has timed out after": Cause.TIMEOUT,
    "The action has timed out": Cause.TIMEOUT,
    "Final attempt failed. Timeout of": Cause.TIMEOUT,
}
# These count only at the start of an error, since they are .NET's own words, which a test may print too.
_CANCELLED_STARTS = ("The operation was canceled.", "A task was canceled.")


class ErrorLine(NamedTuple):
    number: int
    text: str  # without its "##[error]"


@dataclass(slots=True, eq=False)
class Step:
    name: str  # empty where the log has no headings
    first_line: int  # of its output, after the heading
    last_line: int = 0
    heading: str = ""  # the lines below its name: script, shell, inputs and environment
    heading_checksum: int = 0  # equal for a command that is repeated
    job: int = 0  # counts the jobs before its own, where several logs were joined
    attempt: int = 0  # counts the repeats of an action that retries a command
    last_error: ErrorLine | None = None
    exit_line: ErrorLine | None = None
    stop_line: ErrorLine | None = None  # where the runner says that it stopped the step
    stop_cause: Cause | None = None
    window: LogWindow = field(default_factory=LogWindow)  # kept only while its lines may be needed
    is_action: bool = False  # the workflow says `uses:`, and not `run:`
    has_container_hook: bool = False

    @property
    def script(self) -> str:
        """The commands that the step runs. Empty if the heading lacks them."""
        return self.heading.partition("\nshell: ")[0].strip()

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
    def failure_line(self) -> ErrorLine | None:
        """The line that says that the step failed, or None if it passed."""
        if self.stop_line or self.exit_line:
            return self.stop_line or self.exit_line
        is_script = self.name.startswith("Run ") and not self.is_action
        if is_script and self.last_error and not _COULD_NOT_RUN.match(self.last_error.text):
            return None  # a script can print an error, as an annotation, and still pass
        return self.last_error

    @property
    def end_line(self) -> int:
        """The number of the line that says that the step failed, or else of its last."""
        failure_line = self.failure_line
        if failure_line:
            return failure_line.number
        return self.last_line

    def add_error(self, line: ErrorLine) -> bool:
        """Note an `##[error]` line. Return True if the runner wrote it, and False if the step did."""
        self.last_error = line
        stop_cause = _find_stop_cause(line.text)
        if stop_cause:
            # "Canceled" accompanies every other reason, so any other replaces it.
            if self.stop_cause in (None, Cause.CANCELLED):
                self.stop_line = line
                self.stop_cause = stop_cause
            return True
        if is_exit_line(line.text):
            self.exit_line = self.exit_line or line
            return True
        return False

    def close(self, last_line: int, window: LogWindow) -> None:
        """Note where the step ended, and keep the window that has its last lines."""
        self.last_line = last_line
        self.window = window
        if self.last_error and self.is_action and not (self.exit_line or self.stop_line):
            # An action that goes on to run more commands, as a checkout does when it retries, has recovered.
            later_lines = window.between(self.last_error.number + 1, last_line).lines
            if any(line.startswith(("[command]", "##[group]")) for line in later_lines):
                self.last_error = None

    def drop_text(self) -> None:
        """Free the step's text, once it is clear that nothing will look at it again."""
        self.window = LogWindow()
        self.heading = ""

    def output(self, first_line: int = 0) -> Lines:
        """Return the step's lines from `first_line` to `end_line`, as far as its window has them."""
        return self.window.between(max(first_line, self.first_line), self.end_line)


def is_heading(name: str, next_line: str) -> bool:
    """Return True if a group called "Run …" starts a step. A script may open such a group too."""
    next_line = next_line.strip()
    script_start = name.removeprefix("Run ")[:40].strip()
    return (
        next_line.startswith((script_start, "shell: "))
        or next_line in _LINES_AFTER_AN_ACTION
        or bool(_ACTION.fullmatch(name))
    )


def is_action(name: str, next_line: str) -> bool:
    """Return True if a step's heading names an action, and False if it starts a script."""
    if _LOCAL_PATH.fullmatch(name):
        # A local action may be in any folder. Only a script's heading goes on to repeat the path.
        return next_line.strip() in _LINES_AFTER_AN_ACTION
    return bool(_ACTION.fullmatch(name))


def is_container_hook(name: str, next_line: str) -> bool:
    """Return True for the second heading that a Kubernetes runner gives each step."""
    return bool(_CONTAINER_HOOK.fullmatch(f"{name}\n{next_line}"))


def is_exit_line(text: str) -> bool:
    """Return True if the text is the runner's notice that a step's process failed."""
    return bool(_EXIT_LINE.match(text))


def _find_stop_cause(error: str) -> Cause | None:
    start_of_error = error[:400]
    for phrase, cause in _STOP_PHRASES.items():
        if phrase in start_of_error:
            return cause
    if error.startswith(_CANCELLED_STARTS):
        return Cause.CANCELLED
    return None
