"""Tells from a step's script whether a run of pytest repeats the failures of the run before it.

    pytest -q tests || pytest -q --lf

Under -q, nothing in the second run's output says so. And with other settings or in another folder,
it is no retry whatever it says: its pass wouldn't show that the failure was a flake.
"""

import re
import shlex
from functools import lru_cache
from typing import NamedTuple

from analysis.logs.collector import Invocation
from analysis.logs.steps import Step

_MAX_INVOCATIONS = 100  # to look back over, which is more than a script has commands
_SEPARATOR = re.compile(r"\|\|?|&&|[;\n]")
# pytest, .venv/bin/pytest, py.test
_PROGRAM = re.compile(r"(?:.*[/\\])?py\.?test(?:\.exe)?")
_ONLY_MENTION_PYTEST = frozenset({"#", "add", "echo", "install"})
_CHANGE_SETTINGS = frozenset({".", "cd", "export", "popd", "pushd", "source", "unset"})
_SHELL_WORDS = frozenset({"!", "(", "{", "do", "elif", "else", "if", "then", "until", "while"})
_LAST_FAILED = frozenset({"--lf", "--last-failed"})
# These options only choose tests, share them out, or shape the output. A retry often changes them.
_NEUTRAL_OPTION = re.compile(
    r"-[qvsxl]++|-[rnkm].*|--(?:lf|last-failed|cache-clear|quiet|verbose|exitfirst|showlocals|no-header"
    r"|disable-warnings|no-cov|self-contained-html|cov[\w-]*+|junit[\w-]*+|lfnf|last-failed-no-failures|tb|color"
    r"|capture|durations|maxfail|numprocesses|dist|html|ignore|splits|group|reruns[\w-]*+)(?:=.*)?"
)
# The neutral options whose value may be the next word.
_TAKE_A_VALUE = frozenset({
    "-k", "-m", "-n", "-r", "--color", "--cov-report", "--dist", "--durations", "--group", "--html",
    "--ignore", "--junit-xml", "--junitxml", "--last-failed-no-failures", "--lfnf", "--maxfail",
    "--numprocesses", "--reruns", "--reruns-delay", "--splits", "--tb",
})  # fmt: skip


class Command(NamedTuple):
    settings: tuple[str, ...]  # all that may change how a test behaves: variables, folder, launcher, options
    paths: frozenset[str]  # and any other word that is no option
    runs_last_failed: bool

    def repeats(self, earlier: "Command") -> bool:
        return self.runs_last_failed and self.settings == earlier.settings and self.paths <= earlier.paths


def is_retry(invocation: Invocation, tests_run: int) -> bool:
    """Returns whether an invocation runs again what failed in pytest's previous one."""
    earlier = []
    for other in invocation.collector.invocations[-_MAX_INVOCATIONS:]:
        if other.runner == invocation.runner and other is not invocation:
            earlier.append(other)
    may_be_retry = invocation.is_retry or _mentions_last_failed(invocation.step)
    if not may_be_retry or not earlier or not earlier[-1].count_failed_tests():
        return False

    previous = earlier[-1]
    previous_command = _command_of(previous, earlier)
    command = _command_of(invocation, [*earlier, invocation])
    if previous_command is None or command is None:  # a script or a task runner started it
        return invocation.is_retry
    if not command.repeats(previous_command) or _environment(previous.step) != _environment(invocation.step):
        return False
    # Where it finds no record of the failures, --lf runs every test.
    return invocation.is_retry or tests_run == previous.count_failed_tests()


def _mentions_last_failed(step: Step) -> bool:
    return any(option in step.name + step.heading for option in _LAST_FAILED)


def _command_of(invocation: Invocation, invocations: list[Invocation]) -> Command | None:
    """Returns the command in its step's script that started an invocation, or None if there is none."""
    step = invocation.step
    # A heading that was pasted may have only the step's name, which is its script's first line.
    commands = _find_commands(step.script) or _find_commands(step.name.removeprefix("Run "))
    if not commands:
        return None
    position = 0
    for other in invocations:
        if other is invocation:
            break
        if other.step is step:
            position += 1
            # After a pass, the retries are left out.
            while not other.count_failed_tests() and position < len(commands):
                if not commands[position].runs_last_failed:
                    break
                position += 1
    return commands[min(position, len(commands) - 1)]  # the last may be in a loop


def _environment(step: Step) -> str:
    """Returns the variables that the step's heading lists below its script."""
    return step.heading.partition("\nenv:\n")[2]


@lru_cache(8)  # a loop asks about one script again and again
def _find_commands(script: str) -> list[Command]:
    commands = []
    set_up: list[str] = []  # the words of the commands so far that changed the folder or a variable
    for text in _SEPARATOR.split(script.replace("\\\n", " ")):
        words = _split_words(text)
        if not words:
            continue
        if words[0] in _CHANGE_SETTINGS:
            set_up += words
            continue
        for index, word in enumerate(words):
            if word in _ONLY_MENTION_PYTEST:
                break
            if _PROGRAM.fullmatch(word):
                commands.append(_parse_command(set_up + words[: index + 1], words[index + 1 :]))
                break
    return commands


def _split_words(text: str) -> list[str]:
    """Returns a command's words, without the shell's own before them."""
    text = text.strip().strip("()")
    try:
        words = shlex.split(text)
    except ValueError:  # a quotation that held a separator
        words = text.split()
    while words and words[0] in _SHELL_WORDS:
        words.pop(0)
    return words


def _parse_command(launcher: list[str], arguments: list[str]) -> Command:
    options = []
    paths = set()
    previous = ""
    for argument in arguments:
        if argument.startswith("-"):
            if not _NEUTRAL_OPTION.fullmatch(argument):
                options.append(argument)
        elif previous not in _TAKE_A_VALUE and ">" not in argument:
            paths.add(argument)
        previous = argument
    runs_last_failed = not _LAST_FAILED.isdisjoint(arguments)
    return Command((*launcher, *sorted(options)), frozenset(paths), runs_last_failed)
