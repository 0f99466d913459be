"""Matches the failures of some tests, reading no more than it takes."""

from collections.abc import Collection, Mapping, Sequence

from analysis import grouping
from analysis.matching import Matches, Occurrence, Outline, ParsedFailure, match_failures, outline_of
from analysis.results import TestName
from analysis.stats.evidence import Evidence
from analysis.stats.jobs import FOREVER
from analysis.stats.tries import FailedTry
from history.expressions import Among
from history.matching.code import DiffLoader, StoredCodeHistory
from history.models import Failure, Fingerprint, TriageAction


class FailureMatcher:
    def __init__(
        self, diffs: DiffLoader, failures_by_test: Mapping[int, Sequence[FailedTry]], all_ids: Collection[int]
    ) -> None:
        """`all_ids` are those of the tests and of their old names."""
        self._diffs = diffs
        self._failures = failures_by_test
        self._parsed: dict[Occurrence, ParsedFailure] = {}
        fingerprint_ids: set[int] = set()
        for failures in failures_by_test.values():
            if len(failures) > 1:
                fingerprint_ids.update(failure.info.fingerprint for failure in failures)
        self._outlines = _read_outlines(fingerprint_ids) if fingerprint_ids else {}
        self._kept_apart = _read_kept_apart(all_ids) if len(fingerprint_ids) > 1 else {}

    def is_needed(self, test_id: int) -> bool:
        """False if the test's failures match exactly when their fingerprints are equal."""
        failures = self._failures.get(test_id, ())
        fingerprint_ids = {failure.info.fingerprint for failure in failures}
        if len(failures) < 2:
            return False
        if not fingerprint_ids <= self._outlines.keys():
            return False  # a regrouping deleted a fingerprint while we were reading
        outlines = [self._outlines[pk] for pk in fingerprint_ids]
        if len({outline.family for outline in outlines}) < len(outlines):
            return True  # two fingerprints are of one family, so they may match
        # Another assertion may have moved to the line that a fingerprint names, or may share it.
        depends_on_lines = any(
            outline.files_with_lines or outline.may_stand_for_several_lines for outline in outlines
        )
        return depends_on_lines and self._diffs.has_diffs

    def match(self, test_id: int, direct_evidence: Sequence[Evidence]) -> Matches:
        failures = self._failures[test_id]
        outlines = self._outlines_as_triaged(failures)
        proven_at = {evidence.failure: evidence.at for evidence in direct_evidence}
        occurrences = []
        for failure in failures:
            outline = outlines[failure.info.fingerprint]
            occurrences.append(
                Occurrence(failure.info.id, failure.job, outline, proven_at.get(failure, FOREVER))
            )
        code = StoredCodeHistory(self._diffs, [failure.job for failure in failures])
        self._parsed.clear()
        return match_failures(occurrences, self._parse, code)

    def _outlines_as_triaged(self, failures: Sequence[FailedTry]) -> dict[int, Outline]:
        """Give what a person has kept apart a family of its own, so that nothing else is compared with it."""
        locations_apart = set()
        fingerprints_apart = set()
        for failure in failures:
            if failure.info.id not in self._kept_apart:
                continue
            is_whole_location = self._kept_apart[failure.info.id]
            if is_whole_location:
                locations_apart.add(self._outlines[failure.info.fingerprint].location)
            else:
                fingerprints_apart.add(failure.info.fingerprint)

        outlines = {}
        for fingerprint_id in {failure.info.fingerprint for failure in failures}:
            outline = self._outlines[fingerprint_id]
            if fingerprint_id in fingerprints_apart:
                outline = outline._replace(family=(fingerprint_id,))
            elif outline.location in locations_apart:
                outline = outline._replace(family=(*outline.family, outline.location))
            outlines[fingerprint_id] = outline
        return outlines

    def _parse(self, occurrence: Occurrence) -> ParsedFailure:
        if occurrence not in self._parsed:
            self._parsed[occurrence] = _read_failure(occurrence)
        return self._parsed[occurrence]


def _read_failure(occurrence: Occurrence) -> ParsedFailure:
    row = Failure.objects.filter(pk=occurrence.id).select_related("test").defer("explanation").first()
    if row is None or row.test is None:
        # It was deleted while we were reading, which left a pending update. It is like no other.
        unique_part = grouping.Part("deleted", str(occurrence.id))
        return ParsedFailure(occurrence.job, TestName("", ""), [unique_part], message="")
    signature = grouping.compute_signature(row.as_read)
    return ParsedFailure(occurrence.job, row.test.identity, signature.details, signature.message)


def _read_outlines(fingerprint_ids: Collection[int]) -> dict[int, Outline]:
    rows = Fingerprint.objects.filter(Among("pk", fingerprint_ids))
    outlines = {}
    for pk, parts, is_generic, version in rows.values_list("pk", "parts", "is_generic", "version"):
        if version == grouping.VERSION:
            outlines[pk] = outline_of(parts, is_generic=is_generic)
        else:  # its parts mean something else, so it matches only itself until it is regrouped
            outlines[pk] = Outline(location=(), messages=(), family=(pk,), files_with_lines=frozenset())
    return outlines


def _read_kept_apart(test_ids: Collection[int]) -> dict[int, bool]:
    """Return, by failure id, whether a person has kept its whole location apart, or only its message."""
    actions = TriageAction.objects.filter(Among("test", test_ids), kind="keep_apart", undone_at=None)
    kept_apart = {}
    for before in actions.values_list("before", flat=True):
        kept_apart[before["failure"]] = before["is_whole_location"]
    return kept_apart
