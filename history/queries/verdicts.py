"""The verdicts of an attempt."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Prefetch, Q

from analysis.stats.enums import Proof, Verdict
from analysis.stats.verdicts import Judgement, Link
from history.assessing import stored_judgement, with_judges
from history.expressions import Among
from history.models import Attempt, Evidence, Failure, FailureMode, Fingerprint, Job, Repository, Test
from history.timelines.loader import TimelineLoader

MOST_URGENT_FIRST = (
    *(Verdict.NEW, Verdict.UNKNOWN, Verdict.NEW_FLAKE),
    *(Verdict.BROKEN_ON_BASE, Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE),
)


@dataclass(frozen=True)
class Judged:
    failure: Failure  # with its job, attempt, run, test, fingerprint and cluster loaded
    verdict: Verdict
    reason: str
    links: tuple[Link, ...]
    later: str  # what we have learned since, or empty

    @property
    def test(self) -> Test | None:
        """Under its present name."""
        test = self.failure.test
        return (test.joined_to or test) if test else None

    @property
    def fingerprint(self) -> Fingerprint:
        return self.failure.fingerprint


def verdicts_of(repository: Repository, attempts: Iterable[Attempt]) -> list[Judged]:
    """Every counted failure of the attempts, the most urgent first. Exact, even before summarising."""
    # Asked first: a mark that goes between the two queries would leave us trusting old verdicts.
    attempts = list(attempts)
    is_stale = _is_stale(repository, attempts)
    failures = list(
        Failure.objects.counted()
        .filter(job__attempt__in=attempts)
        .select_related("test__joined_to", "fingerprint__cluster", "evidence__passed_in__attempt")
        .prefetch_related(Prefetch("job", Job.objects.select_related("attempt__run")))
        .defer("packed_excerpt", "fingerprint__features")
    )
    said = {each.pk: stored_judgement(each.verdict, each.explanation) for each in failures if each.verdict}
    said |= _judge_now(repository, [each for each in failures if is_stale or not each.verdict])
    flaking = _ways_with_flakes(failures)
    judged = [
        Judged(failure, it.verdict, it.reason, it.links, _later(failure, it.verdict, flaking))
        for failure in failures
        if (it := said.get(failure.pk))
    ]
    return sorted(judged, key=_urgency)


def _is_stale(repository: Repository, attempts: list[Attempt]) -> bool:
    ends = [attempt.finished_at for attempt in attempts if attempt.finished_at]
    concerns = Q(is_everything=True) | Q(test__isnull=False)
    return repository.pending_updates.filter(
        concerns | Q(since__lte=max(ends)) if ends else concerns
    ).exists()


def _judge_now(repository: Repository, failures: list[Failure]) -> dict[int, Judgement]:
    if not failures:
        return {}
    loader = TimelineLoader(repository)
    wanted = {failure.pk for failure in failures}
    said: dict[int, Judgement] = {}
    for histories, judgement in with_judges(loader, (loader.canonical(each.test_id) for each in failures)):
        for test_history in histories:
            for failed_try in test_history.assessment.timeline.failures:
                if failed_try.info.id in wanted:
                    said[failed_try.info.id] = judgement(failed_try, test_history)
    # A failure that we can't place, as in a run older than retention, is never an all-clear.
    lost = Judgement(Verdict.UNKNOWN, "The history that it would be judged by is no longer kept.")
    return {each.pk: said.get(each.pk, lost) for each in failures if each.pk in said or not each.verdict}


def _ways_with_flakes(failures: list[Failure]) -> set[tuple[int, int]]:
    ways = FailureMode.objects.filter(
        Among("fingerprint", {each.fingerprint_id for each in failures}), flakes__gt=0
    )
    return set(ways.values_list("test", "fingerprint"))


def _later(failure: Failure, verdict: Verdict, flaking: set[tuple[int, int]]) -> str:
    evidence: Evidence | None = getattr(failure, "evidence", None)
    news = []
    if evidence and evidence.proof == Proof.ATTEMPT and evidence.passed_in:
        news.append(f"passed on attempt {evidence.passed_in.attempt.number}")
    elif evidence and evidence.proof == Proof.COMMIT:
        news.append("passed in another run of this commit")
    way = (failure.test and (failure.test.joined_to_id or failure.test_id), failure.fingerprint_id)
    if failure.is_flake and way in flaking and verdict not in (Verdict.KNOWN_FLAKE, Verdict.NEW_FLAKE):
        news.append("now known to flake")
    return f"{'; '.join(news).capitalize()}." if news else ""


def _urgency(judged: Judged) -> tuple[int, int, str, str]:
    job = judged.failure.job
    return (
        job.attempt.number,
        MOST_URGENT_FIRST.index(judged.verdict),
        judged.test.name if judged.test else "",
        job.name,
    )
