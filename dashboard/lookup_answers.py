"""The words for what a look-up found, which the page, the API and the `lookup` command share."""

from typing import NamedTuple

from analysis.wording import count
from history.queries.lookup_matches import FailureMatch, Finding
from history.queries.lookup_targets import Target


class Answer(NamedTuple):
    label: str  # for a terminal
    headline: str
    advice: str
    is_found: bool


_ANSWERS = {
    Finding.SEEN: Answer("SEEN BEFORE", "Seen before", "That doesn't excuse it.", is_found=True),
    Finding.FITS_CLUSTER: Answer(
        "NOT SEEN, BUT FITS A CLUSTER",
        "Not seen exactly, but it fits a known cluster",
        "That doesn't excuse it.",
        is_found=True,
    ),
    Finding.SAME_TEST_AND_WORDS: Answer(
        "THIS TEST HAS FAILED WITH THESE WORDS",
        "This test has failed with these words before",
        "Their numbers may differ, and the same words can have another cause. "
        "Give the whole trace to compare its frames.",
        is_found=True,
    ),
    Finding.SAME_WORDS: Answer(
        "THESE WORDS WERE SEEN",
        "These words have been seen in {clusters}",
        "Their numbers may differ, and the same words can have another cause. "
        "Only a whole trace identifies an error.",
        is_found=True,
    ),
    Finding.SAME_MESSAGE: Answer(
        "ONLY THE MESSAGE WAS SEEN",
        "Only its message has been seen, in {clusters}",
        "The trace differs, so it may have another cause. If you gave a part of it, give the whole.",
        is_found=True,
    ),
    Finding.NAMES_TEST: Answer(
        "A TEST, BUT NO ERROR",
        "This names {tests}, but no error",
        "A name doesn't tell whether this failure is new. Give the whole trace.",
        is_found=False,
    ),
    Finding.IN_TEST_NAMES: Answer(
        "PART OF A TEST'S NAME",
        "These words are in the name of {tests_with_phrase}",
        "We found them in no error.",
        is_found=False,
    ),
    Finding.TOO_VAGUE: Answer(
        "TOO VAGUE TO RECOGNISE",
        "This says too little to be recognised",
        "Give the whole trace, with its frames.",
        is_found=False,
    ),
    Finding.NO_HISTORY: Answer(
        "NO HISTORY YET",
        "There is no history to compare it with",
        "We have read no run of this repository yet.",
        is_found=False,
    ),
    Finding.NOT_FOUND: Answer(
        "CAN'T TELL",
        "We can't tell whether this has happened before",
        "We didn't find these words, but we search only a sample of the traces, and not whole logs. "
        "Give the whole trace, with its frames and its error.",
        is_found=False,
    ),
    Finding.NOT_SEEN: Answer(
        "NOT SEEN BEFORE",
        "Not seen before",
        "No failure in the runs that we have read has this trace.",
        is_found=False,
    ),
}


def answer_to(match: FailureMatch) -> Answer:
    answer = _ANSWERS[match.finding]
    headline = answer.headline.format(
        clusters=count(match.by_words_count, "cluster"),
        tests=count(match.test_count, "test"),
        tests_with_phrase=count(match.tests_with_phrase, "test"),
    )
    return answer._replace(headline=headline)


class Referral(NamedTuple):
    """Where to ask about something that isn't a trace. The page goes there itself."""

    subject: str
    route: str
    command: str


def referral_for(target: Target) -> Referral:
    if target.run:
        key = target.run.key
        if target.commit:
            return Referral(f"a commit whose newest run is {key}", f"runs/{key}", f"why {key}")
        return Referral(f"run {key}", f"runs/{key}", f"why {key}")
    if target.failure:
        key = target.failure.job.attempt.run.key
        return Referral(f"a failure in run {key}", f"runs/{key}", f"why {key}")
    if target.pull:
        number = target.pull.number
        return Referral(f"pull request {number}", f"pulls/{number}", f"why '#{number}'")
    if target.test:
        test_id = target.test.pk
        return Referral(f"test {test_id}", f"tests/{test_id}", f"brief {test_id}")
    if target.cluster:
        cluster_id = target.cluster.pk
        return Referral(f"cluster {cluster_id}", f"clusters/{cluster_id}", f"brief --cluster {cluster_id}")
    raise ValueError("The target names nothing.")
