"""Applies the rules of `analysis.leans` to stored failures. No other module calls those rules."""

from functools import cached_property, partial

from analysis.diffs import Diff
from analysis.leans import FailureSite, Leaning, locate
from analysis.leans.merge_queue import lean_in_queue
from analysis.leans.precedents import Likeness, Precedent, Resemblance, closest_resemblance
from analysis.leans.rules import LeanInputs, lean_of
from analysis.leans.track_record import TrackRecord
from analysis.stats.verdicts import Judgement
from history.diffs import diffs_of_runs, own_paths_in_queue
from history.expressions import Among
from history.models import Failure, Repository, Run
from history.timelines.recent_failures import RecentFailures


class LeanJudge:
    """Gives some failures their leans. Each thing that the rules ask for is read once, for all of them."""

    def __init__(
        self, repository: Repository, recent: RecentFailures, judged: list[tuple[TrackRecord, Judgement]]
    ) -> None:
        self._recent = recent
        self._judged = judged
        runs = Run.objects.filter(Among("pk", {record.job.run_id for record, _ in judged}))
        self._diffs = diffs_of_runs(repository, runs)
        self._own_paths = own_paths_in_queue(repository, runs)

    def leanings(self) -> dict[int, Leaning]:
        """By failure id."""
        leanings = {}
        for record, judgement in self._judged:
            inputs = LeanInputs(
                judgement=judgement,
                diff=self._diffs.get(record.job.run_id, Diff()),
                record=record,
                locate=partial(self._locate, record),
                find_resemblance=partial(self._find_resemblance, record),
            )
            if record.job.run_id in self._own_paths:
                leanings[record.failure.info.id] = lean_in_queue(inputs, self._own_paths[record.job.run_id])
            else:
                leanings[record.failure.info.id] = lean_of(inputs)
        return leanings

    def _locate(self, record: TrackRecord) -> FailureSite:
        failure = self._failures_with_diffs.get(record.failure.info.id)
        if failure is None:  # it was deleted while we were reading
            return FailureSite(language="", trace_files=(), named_files=())
        return locate(failure.as_read)

    def _find_resemblance(self, record: TrackRecord) -> Resemblance:
        precedents = self._precedents
        failure = precedents.get(record.failure.info.id)
        if failure is None:
            return Resemblance(Likeness.NONE)
        own_ids = [earlier.info.id for earlier in record.came_and_went()]
        own = [precedents[pk] for pk in own_ids if pk in precedents]
        others = [earlier for earlier in self._recent.before(record.job) if earlier.test != failure.test]
        return closest_resemblance(failure, own, others)

    @cached_property
    def _failures_with_diffs(self) -> dict[int, Failure]:
        ids = [record.failure.info.id for record, _ in self._judged if record.job.run_id in self._diffs]
        failures = Failure.objects.filter(Among("pk", ids)).select_related("test").defer("explanation")
        return {failure.pk: failure for failure in failures}

    @cached_property
    def _precedents(self) -> dict[int, Precedent]:
        """By id: the failures that may need a precedent, and the other failures of their tests."""
        jobs = []
        assessments = set()
        for record, judgement in self._judged:
            if record.job.run_id in self._diffs and not judgement.verdict.excuses:
                jobs.append(record.job)
                assessments.add(record.assessment)
        self._recent.load(jobs)

        failure_ids: set[int] = set()
        for assessment in assessments:
            failure_ids.update(failure.info.id for failure in assessment.timeline.failures)
            failure_ids.update(evidence.failure.info.id for evidence in assessment.evidence)
        return self._recent.describe(failure_ids)
