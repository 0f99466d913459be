"""The verdict and the lean of each failure. Ask here, and never read their columns: they may be outdated."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, Prefetch, Q, QuerySet

from analysis.leans import Clue, Leaning
from analysis.leans.rules import lean_of_verdict
from analysis.stats.enums import Lean, Proof, State, Verdict
from analysis.stats.verdicts import Judgement, Link
from history.expressions import Among
from history.models import Attempt, Evidence, Failure, FailureMode, Fingerprint, Job, Report, Repository, Test
from history.store.deduplication import distinct_failure_ids
from history.timelines.loader import TimelineLoader
from verdicts.display import DisplayVerdict, display_verdict
from verdicts.judging import Conclusion, load_batches
from verdicts.storing import stored_conclusion

# A failure that we can't compare with anything, as in a run older than retention, is never an all-clear.
_HISTORY_IS_GONE = Conclusion(
    Judgement(Verdict.UNKNOWN, "The runs that it would be compared with are no longer kept."),
    lean_of_verdict(Verdict.UNKNOWN),
)
_FILES_DISAGREE = Clue("This job's reports and log disagree about how it failed.")
_URGENCY = {shown_as: position for position, shown_as in enumerate(DisplayVerdict)}


@dataclass(frozen=True)
class FailureVerdict:
    """A stored failure with the rules' `Conclusion` on it. Variables that hold one are called `judged`."""

    failure: Failure  # with its job, attempt, run, test, fingerprint and cluster loaded
    verdict: Verdict
    reason_as_clue: Clue  # it may name a test, as a clue does
    links: tuple[Link, ...]
    later: str  # what we have learned since its attempt finished, or empty
    leaning: Leaning
    matches_flake: bool = False  # see `Judgement.matches_flake`
    replaces_stored_verdict: bool = False  # it was judged just now, and the stored verdict or lean differs

    @property
    def reason(self) -> str:
        """As plain text. It may hold a test's name, which Markdown must escape."""
        return self.reason_as_clue.sentence

    @property
    def lean(self) -> Lean:
        return self.leaning.lean

    @property
    def clues(self) -> tuple[Clue, ...]:
        return self.leaning.clues

    @property
    def shown_as(self) -> DisplayVerdict:
        return display_verdict(self.verdict, self.lean)

    @property
    def is_probable_flake(self) -> bool:
        """True if nothing is proven, but it leans not yours. A re-run would tell."""
        return self.shown_as is DisplayVerdict.PROBABLE_FLAKE

    @property
    def is_never_excused(self) -> bool:
        """True if somebody marked its test or its cluster "never excuse"."""
        return bool(self.test and self.test.never_excuse) or self.fingerprint.cluster.never_excuse

    @property
    def sentences(self) -> tuple[Clue, ...]:
        """What we tell a reader: the verdict's reason and the clues, the weightiest first."""
        reason = self.reason_as_clue
        if self.shown_as.is_all_clear:
            return (reason, *self.clues[1:])  # the first clue only names the verdict
        if self.shown_as in (DisplayVerdict.PROBABLE_FLAKE, DisplayVerdict.TOUCHED_FLAKE):
            return self.clues  # the reason would point the other way
        if self.lean is Lean.YOURS:
            return (*self.clues, reason)
        return (reason, *self.clues)

    @property
    def all_links(self) -> list[Link]:
        """The links of its verdict and of its clues, one to each attempt."""
        links = list(self.links)
        for clue in self.clues:
            links += clue.links
        by_attempt: dict[tuple[str, int], Link] = {}
        for link in links:
            by_attempt.setdefault((link.run, link.attempt), link)
        return list(by_attempt.values())

    @property
    def test(self) -> Test | None:
        """The failed test, under its present name."""
        if self.failure.test is None:
            return None
        return self.failure.test.current

    @property
    def fingerprint(self) -> Fingerprint:
        return self.failure.fingerprint

    @property
    def failure_mode(self) -> tuple[int | None, int]:
        """The ids of its test and its fingerprint."""
        test_id = self.test.pk if self.test else None
        return test_id, self.failure.fingerprint_id


@dataclass(frozen=True)
class FailureGroup:
    """One test failing with one fingerprint, in one job or in several. To a reader it is one failure."""

    members: list[FailureVerdict]  # the most urgent verdict first
    is_blocking: bool  # no retry or re-run has passed since

    @property
    def first(self) -> FailureVerdict:
        return self.members[0]

    @property
    def others(self) -> list[FailureVerdict]:
        return self.members[1:]

    @property
    def verdict(self) -> Verdict:
        return self.first.verdict

    @property
    def shown_as(self) -> DisplayVerdict:
        return self.first.shown_as

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys(judged.failure.job for judged in self.members))


def urgency_of(judged: FailureVerdict | FailureGroup) -> int:
    """A sort key that puts the most urgent failures first, starting with those that lean yours."""
    return _URGENCY[judged.shown_as]


def verdicts_of(repository: Repository, attempts: Iterable[Attempt]) -> list[FailureVerdict]:
    """Every counted failure of the attempts with its verdict: by attempt, and the most urgent first.

    Stored verdicts are used while they are up to date. Otherwise the failures are judged now, by the code
    that summarising will judge them with.
    """
    attempts = list(attempts)
    return _with_verdicts(repository, attempts, Failure.objects.counted().filter(job__attempt__in=attempts))


def verdicts_in_reports(repository: Repository, reports: list[Report]) -> list[FailureVerdict]:
    """The failures in these files of one job, the most urgent first. Its other files are left aside."""
    attempts = list({report.job.attempt for report in reports})
    in_jobs = Failure.objects.counted().filter(job__in={report.job_id for report in reports})
    counted = {}
    for judged in _with_verdicts(repository, attempts, in_jobs):
        counted[_identity(judged)] = judged

    # If another file of the job describes the same failure, that one may be the one that is counted.
    results = []
    for failure in _load(Failure.objects.filter(Among("pk", distinct_failure_ids(reports)))):
        leaning = Leaning(Lean.UNCLEAR, (Clue("We can't tell which of its errors to go by."),))
        uncounted = FailureVerdict(
            failure, Verdict.UNKNOWN, _FILES_DISAGREE, links=(), later="", leaning=leaning
        )
        results.append(counted.get(_identity(uncounted), uncounted))
    return sorted(results, key=_display_order)


def count_verdicts(
    repository: Repository, attempts: list[Attempt]
) -> dict[int, Counter[tuple[Verdict, Lean]]]:
    """By run id, how many failures have each verdict and lean. Quicker than `verdicts_of`."""
    counts: defaultdict[int, Counter[tuple[Verdict, Lean]]] = defaultdict(Counter)
    may_be_outdated = _has_pending_updates(repository, attempts)
    # Given the jobs' ids, PostgreSQL uses the index. With a join it reads every failure.
    job_ids = list(Job.objects.filter(attempt__in=attempts).values_list("pk", flat=True))
    failures = Failure.objects.counted().filter(Among("job", job_ids))
    rows = list(failures.values_list("job__attempt__run", "verdict", "lean").annotate(Count("pk")))
    are_all_judged = all(verdict and lean for _, verdict, lean, _ in rows)
    if may_be_outdated or not are_all_judged:
        for judged in verdicts_of(repository, attempts):
            counts[judged.failure.job.attempt.run_id][judged.verdict, judged.lean] += 1
        return counts

    for run_id, verdict, lean, number in rows:
        counts[run_id][Verdict(verdict), Lean(lean)] += number
    return counts


def _identity(judged: FailureVerdict) -> tuple[object, ...]:
    """This is equal for two files' descriptions of one failure."""
    return judged.failure.job_id, judged.failure_mode, judged.failure.passed_on_retry


def _load(failures: QuerySet[Failure]) -> list[Failure]:
    return list(
        failures.select_related("test__joined_to", "fingerprint__cluster", "evidence__passed_in__attempt")
        .prefetch_related(Prefetch("job", Job.objects.select_related("attempt__run__pull")))
        .defer("packed_excerpt", "fingerprint__features")
    )


def _with_verdicts(
    repository: Repository, attempts: list[Attempt], counted_failures: QuerySet[Failure]
) -> list[FailureVerdict]:
    # This must come before the failures are loaded. Otherwise summarising could finish in between, and we
    # would take the old verdicts that we had loaded for current ones.
    may_be_outdated = _has_pending_updates(repository, attempts)
    failures = _load(counted_failures)
    conclusions = _current_conclusions(repository, failures, may_be_outdated)
    flaky_modes = _flaky_failure_modes(failures)

    results = []
    for failure in failures:
        judgement, leaning = conclusions[failure.pk]
        has_changed = failure.verdict not in ("", judgement.verdict) or failure.lean not in ("", leaning.lean)
        judged = FailureVerdict(
            failure=failure,
            verdict=judgement.verdict,
            reason_as_clue=Clue(judgement.reason, test=judgement.other_test),
            links=judgement.links,
            later=_learned_later(failure, judgement.verdict, flaky_modes),
            leaning=leaning,
            matches_flake=judgement.matches_flake,
            replaces_stored_verdict=has_changed,
        )
        results.append(judged)
    return sorted(results, key=_display_order)


def _has_pending_updates(repository: Repository, attempts: list[Attempt]) -> bool:
    """True if something that isn't summarised yet could change a verdict in these attempts."""
    could_matter = Q(is_everything=True) | Q(test__isnull=False)
    finish_times = [attempt.finished_at for attempt in attempts if attempt.finished_at]
    if finish_times:
        could_matter |= Q(since__lte=max(finish_times))
    return repository.pending_updates.filter(could_matter).exists()


def _current_conclusions(
    repository: Repository, failures: list[Failure], may_be_outdated: bool
) -> dict[int, Conclusion]:
    """A conclusion for each of the failures, by its id."""
    conclusions = {}
    to_judge = []
    for failure in failures:
        if failure.verdict:
            conclusions[failure.pk] = stored_conclusion(failure.verdict, failure.lean, failure.explanation)
        else:
            conclusions[failure.pk] = _HISTORY_IS_GONE  # unless judging it finds its history
        if may_be_outdated or not failure.verdict:
            to_judge.append(failure)
    if to_judge:
        conclusions.update(_judge_now(repository, to_judge))
    return conclusions


def _judge_now(repository: Repository, failures: list[Failure]) -> dict[int, Conclusion]:
    """Judge failures without storing anything: only summarising writes, so that no two writers race."""
    loader = TimelineLoader(repository)
    test_ids = {loader.canonical(failure.test_id) for failure in failures}
    failure_ids = {failure.pk for failure in failures}
    conclusions = {}
    for batch in load_batches(loader, test_ids):
        to_judge = []
        for history in batch.histories:
            for failed_try in history.assessment.timeline.failures:
                if failed_try.info.id in failure_ids:
                    to_judge.append((failed_try, history))
        conclusions.update(batch.conclude(to_judge))
    return conclusions


def _flaky_failure_modes(failures: list[Failure]) -> set[tuple[int, int]]:
    """The pairs of a test's id and a fingerprint that are known to flake, for these failures' tests."""
    test_ids = {failure.test.current_id for failure in failures if failure.test}
    pairs: set[tuple[int, int]] = set()
    modes = FailureMode.objects.filter(Among("test", test_ids), flakes__gt=0)
    for mode in modes.exclude(state=State.HEALTHY):  # those only come and go, which proves nothing
        pairs.update((mode.test_id, fingerprint_id) for fingerprint_id in mode.fingerprint_ids)
    return pairs


def _learned_later(failure: Failure, verdict: Verdict, flaky_modes: set[tuple[int, int]]) -> str:
    """A sentence such as "Passed on attempt 2; now known to flake.", or an empty one."""
    facts = []
    evidence: Evidence | None = getattr(failure, "evidence", None)
    if evidence and evidence.proof == Proof.ATTEMPT and evidence.passed_in:
        facts.append(f"passed on attempt {evidence.passed_in.attempt.number}")
    elif evidence and evidence.proof == Proof.COMMIT:
        facts.append("passed in another run of this commit")

    was_called_flake = verdict in (Verdict.KNOWN_FLAKE, Verdict.NEW_FLAKE)
    is_flaky_mode = failure.test and (failure.test.current_id, failure.fingerprint_id) in flaky_modes
    if failure.is_flake and is_flaky_mode and not was_called_flake:
        facts.append("now known to flake")

    if not facts:
        return ""
    return "; ".join(facts).capitalize() + "."


def _display_order(judged: FailureVerdict) -> tuple[int, int, str, str]:
    job = judged.failure.job
    test_name = judged.test.name if judged.test else ""
    return job.attempt.number, urgency_of(judged), test_name, job.name
