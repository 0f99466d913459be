"""What holds for the matcher, whatever the history."""

import random

import pytest

from analysis.grouping import LineUse, PartKind, compute_signature
from analysis.matching import outline_of
from analysis.results import Cause, Failure
from analysis.stats.modes import FailureModes
from analysis.stats.tries import FailedTry, FailureInfo
from tests.analysis.grouping.test_snapshot import SAMPLES
from tests.analysis.matching.story import (
    JAVA_FILE,
    JUNIT,
    NOTHING,
    PYTEST,
    UNKNOWN,
    Story,
    edit,
    java,
)


def test_the_labels_of_a_stored_fingerprint_tell_its_messages_and_its_lines():
    for path in SAMPLES.glob("*.txt"):
        signature = compute_signature(Failure(PYTEST, Cause.TEST, path.read_text("utf-8")))
        outline = outline_of(signature.parts)
        with_lines = [part.frame for part in signature.details if part.line_use is not LineUse.NONE]
        assert len(outline.messages) == [part.kind for part in signature.details].count(PartKind.MESSAGE), (
            path
        )
        assert outline.files_with_lines == {frame.path.rpartition("/")[2] for frame in with_lines}, path


@pytest.mark.parametrize("seed", range(8))
def test_only_earlier_failures_in_landed_code_decide_what_a_failure_matches(seed):
    chance = random.Random(seed)
    story = Story(JUNIT)
    for number in range(25):
        changes = chance.choice([UNKNOWN, NOTHING, NOTHING, edit(JAVA_FILE, insert_at=1)])
        error = f"java.util.concurrent.TimeoutException: no reply from {chance.choice('abc')}"
        text = chance.choice([java(chance.choice([10, 12, 14]), error), java(chance.choice([10, 12, 14]))])
        if chance.random() < 0.5:
            story.pull(number, text, changes, proven=chance.random() < 0.5)
        else:
            story.commit(changes)
            story.main(text, proven=chance.random() < 0.5)
    failures = list(story.parsed)
    landed = [failure for failure in failures if failure.job.is_tracked]

    def landed_matches(failure, among):
        modes = FailureModes(story.matches(among).memberships)
        tries = {other: FailedTry(other.job, FailureInfo(other.id, 0)) for other in among}
        earlier = [other for other in landed if other.job.finished < failure.job.finished]
        return [
            other.id for other in earlier if modes.match(tries[other], tries[failure], failure.job.finished)
        ]

    assert story.matches(chance.sample(failures, len(failures))) == story.matches()
    for failure in failures:
        earlier = [other for other in landed if other.job.finished < failure.job.finished]
        assert landed_matches(failure, [*earlier, failure]) == landed_matches(failure, failures)
