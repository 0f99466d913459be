"""Writes an issue's title and body, and our comments on it."""

import hashlib
import re

from analysis.markdown import code, link
from analysis.stats.enums import State
from history import links
from history.causes import load_causes
from history.issues import TrackedCause
from history.models import Cluster, Issue, Test
from verdicts.brief import write_brief

LONGEST_NAME = 120  # a title may have 256 characters
MOST_CHARACTERS = 60_000  # GitHub takes 65,536
TESTS_LISTED = 10

# The issue's key, and a digest of the text above the marker, by which we tell whether a person has edited it.
_MARKER = re.compile(r"<!-- flakeboard issue (?P<key>\w{1,40}) (?P<digest>[0-9a-f]{16}) -->")
_FOOTER = (
    "Flakeboard refreshes this text once a day, unless somebody edits it. "
    "It closes the issue when the flake is resolved, and reopens it if the flake returns."
)


def title(tracked: TrackedCause) -> str:
    test_ids = tracked.cause.present.test_ids
    error = _in_title(_main_cluster(tracked).label)
    if len(test_ids) > 1:
        return f"{len(test_ids):,} flaky tests: {error}"
    name = Test.objects.get(pk=test_ids[0]).name
    return f"Flaky test: {_in_title(name[-(LONGEST_NAME - 1) :])}"


def _in_title(text: str) -> str:
    # GitHub shows code in a title, but doesn't promise that it can't mention or refer there.
    return code(text.replace("`", "'").replace("@", "\N{FULLWIDTH COMMERCIAL AT}"), LONGEST_NAME)


def body(tracked: TrackedCause, issue: Issue) -> str:
    subject = _subject_of_brief(tracked)
    # A note was written for Flakeboard's readers, who may be fewer than the issue's. Neither is saved.
    subject.note = ""
    subject.issue_url = ""
    brief = write_brief(subject).partition("\n\n")[2]  # the issue has a title of its own

    opening = [_why_opened(issue)]
    if len(tracked.cause.present.test_ids) > 1:
        opening.append(_list_tests(tracked))
    text = "\n\n".join([*opening, brief, f"<sub>{_FOOTER}</sub>"])
    if len(text) > MOST_CHARACTERS:
        # Cutting it short could leave a stranger's text outside its code span.
        text = "\n\n".join([*opening, f"{_page_link(tracked)} has the rest.", f"<sub>{_FOOTER}</sub>"])
    return f"{text}\n\n<!-- flakeboard issue {issue.key} {_digest(text)} -->"


def key_in(body: str) -> str:
    """Return the key in the body's marker, or "" if it has none. A log that it quotes may hold one too."""
    markers = _MARKER.findall(body)
    return markers[-1][0] if markers else ""


def is_as_we_wrote_it(body: str) -> bool:
    text, _, last_line = body.replace("\r\n", "\n").rstrip().rpartition("\n\n")
    marker = _MARKER.fullmatch(last_line)
    return marker is not None and marker["digest"] == _digest(text)


def comment(tracked: TrackedCause, issue: Issue, new_state: str) -> str:
    """Say why we close or reopen the issue."""
    evidence = f"{_page_link(tracked)} has the evidence."
    if new_state == Issue.State.DUPLICATE:
        return f"Duplicate of #{tracked.issues[0].number}\n\nThe two now count as one cause. {evidence}"
    if new_state == Issue.State.RESOLVED:
        if all(mode.state is State.REMOVED for mode in tracked.cause.modes):
            return f"Closing this, since no test that flaked this way is left. {evidence}"
        why = "It has stayed away for too many runs for that to be luck."
        return f"Closing this, since the flake is resolved. {why} {evidence}"
    if issue.state == Issue.State.DUPLICATE:
        return f"Reopening this, since it counts as a cause of its own again. {evidence}"
    return f"Reopening this, since the flake is back. {evidence}"


def comment_marker(issue: Issue, new_state: str) -> str:
    """It is the same for every try at one change of state, and for no other."""
    return f"<!-- flakeboard {new_state} after {issue.state_since.isoformat()} -->"


def _why_opened(issue: Issue) -> str:
    if issue.requested_by:
        return f"{code(issue.requested_by)} asked Flakeboard to open this issue."
    return "Flakeboard opened this issue because of how many pull requests the flake has turned red."


def _list_tests(tracked: TrackedCause) -> str:
    test_ids = tracked.cause.present.test_ids
    tests = Test.objects.in_bulk(test_ids[:TESTS_LISTED])
    lines = [f"It strikes {len(test_ids):,} tests:", ""]
    for test_id in test_ids[:TESTS_LISTED]:
        lines.append(f"- {link(code(tests[test_id].name), links.to_test(tracked.repository, test_id))}")
    if len(test_ids) > TESTS_LISTED:
        lines.append(f"- and {len(test_ids) - TESTS_LISTED:,} more")
    return "\n".join(lines)


def _subject_of_brief(tracked: TrackedCause) -> Test | Cluster:
    """A test's brief covers all the ways in which it fails, so it serves only if they have this one cause."""
    test_ids = tracked.cause.present.test_ids
    if len(test_ids) == 1:
        causes_of_test = [cause for cause in load_causes(tracked.repository) if test_ids[0] in cause.test_ids]
        if len(causes_of_test) == 1:
            return Test.objects.get(pk=test_ids[0])
    return _main_cluster(tracked)


def _main_cluster(tracked: TrackedCause) -> Cluster:
    return Cluster.objects.get(pk=tracked.cause.main_mode.cluster_id)


def _page_link(tracked: TrackedCause) -> str:
    return link("Flakeboard", links.to_cluster(tracked.repository, tracked.cause.main_mode.cluster_id))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
