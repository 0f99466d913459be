"""Folds the failures of Go's parent tests into those of their subtests. See `analysis.subtests`."""

from dataclasses import replace

from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.results import Failure
from analysis.subtests import own_words, parents_of


def fold_parents(failures: list[Failure]) -> tuple[list[Failure], set[str]]:
    """The failures that remain, and the keys of the parents that went."""
    failed = {
        (f.test.classname, f.test.title): (f.test.key, f.passed_on_retry, own_words(f.text.splitlines()))
        for f in failures
        if f.test and f.test.runner == "go"
    }
    keys, folded = set(), []
    for failure in failures:
        text, test = failure.text, failure.test
        for place in [(test.classname, title) for title in parents_of(test.title)] if failed and test else ():
            if place not in failed:
                continue
            key, passed_on_retry, words = failed[place]
            # A parent that failed on after its subtest had passed is a failure of its own.
            if passed_on_retry or not failure.passed_on_retry:
                keys.add(key)
                text = cut_middle("\n".join([text, *words]), FAILURE_CHARACTERS)
        folded.append(failure if text == failure.text else replace(failure, text=text))
    return [f for f in folded if not (f.test and f.test.key in keys)], keys
