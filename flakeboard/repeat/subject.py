"""Finds what to repeat: the user's own command, or the one in a test's brief."""

import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from analysis.repeats.luck import MOST_REPEATS
from analysis.repeats.reading import WantedTest
from analysis.wording import count, one_line
from flakeboard.client import terminal
from flakeboard.client.checkout import Checkout, find_checkout
from flakeboard.client.errors import ClientError
from flakeboard.client.questions import BriefQuestion
from flakeboard.client.sources import open_source
from flakeboard.repeat.running import Plan

DEFAULT_TIMES = 20


@dataclass
class Subject:
    arguments: list[str]
    repositories: tuple[str, ...]  # those that it may belong to, the likeliest first; one if it is a test
    folder: Path = field(default_factory=Path.cwd)
    times: int = DEFAULT_TIMES
    # These are known only if the user named a test.
    test_id: int | None = None
    wanted: WantedTest | None = None


def find_subject(test: str | None, repository: str, own_command: list[str]) -> Subject:
    checkout = find_checkout()
    remotes = checkout.repositories if checkout else ()
    if not test:
        return Subject(own_command, (repository,) if repository else remotes)

    brief = open_source().ask(BriefQuestion(test=test, repository=repository, remotes=remotes)).data
    if brief["test"] is None:
        raise ClientError("That is a cluster: name one of the tests that its brief lists.")
    subject = Subject(own_command, (brief["repository"],), test_id=brief["test"]["id"])
    subject.wanted = WantedTest(brief["test"]["keys"])
    repeat = brief["repeat"]
    if repeat:
        subject.times = min(repeat["times"], MOST_REPEATS)
    if own_command:
        return subject

    if not repeat or not repeat["arguments"]:
        reason = "We don't know this test's runner" if repeat else "This test has never flaked"
        raise ClientError(f"{reason}, so give its command yourself, after --.")
    subject.arguments = repeat["arguments"]
    subject.folder = _folder_in(checkout, repeat["folder"])
    subject.wanted = WantedTest(brief["test"]["keys"], repeat["runs_alone"])
    return subject


def _folder_in(checkout: Checkout | None, folder: str) -> Path:
    top = (checkout.folder if checkout else Path.cwd()).resolve()
    if folder.isprintable():
        path = (top / folder).resolve()
        if path.is_relative_to(top) and path.is_dir():
            return path
    raise ClientError(f"The test runs in {one_line(folder)}, and there is no such folder in {top}.")


def ask_to_run(plan: Plan, *, has_agreed: bool) -> None:
    """Show a command that was made from a test's name. Raise ClientError unless the user lets it run."""
    # Otherwise what we show wouldn't be what runs. Our readers keep such characters out of most names.
    if not all(argument.isprintable() for argument in plan.arguments):
        raise ClientError("This test's command holds invisible characters: give your own after --.")
    lines = [f"In {plan.folder}, {count(plan.times, 'time')}:", f"  {shlex.join(plan.arguments)}"]
    terminal.write("\n".join(lines), sys.stderr)
    if has_agreed:
        return
    print("Run it? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        raise ClientError("Nothing was run. To run it without being asked, add --yes.")
