"""Reads from the stored diffs when tests were added, skipped and removed."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from django.db.models import QuerySet, Sum

from analysis.diffs.edited_tests import EditToTest, happenings_to, subjects_of
from analysis.results import TestName
from analysis.stats.absences import Happening
from analysis.stats.jobs import FOREVER
from history import bulk
from history.models import Failure, Job, Report, Repository, Run
from history.timelines.runs import RunLoader

# For comparing the number of tests before a commit with that after it.
RUNS_SEARCHED = 20


class EditReader:
    """Holds the edits that may be about some tests."""

    def __init__(self, repository: Repository, names: Iterable[TestName]) -> None:
        self._repository = repository
        self._runs = RunLoader(repository)
        # Both are by subject. Each edit comes with the SHA of its commit, or of its change's head.
        self._in_commits: defaultdict[str, list[tuple[str, EditToTest]]] = defaultdict(list)
        self._in_changes: defaultdict[str, list[tuple[str, EditToTest]]] = defaultdict(list)
        self._fewer_tests_cache: dict[float, bool] = {}

        subjects = set()
        for name in names:
            subjects |= subjects_of(name)
        for batch in bulk.batches(subjects):
            edits = repository.test_edits.filter(subject__in=batch)
            for sha, run_id, happening, path, subject in edits.values_list(
                "diff__sha", "diff__run", "happening", "path", "subject"
            ):
                by_subject = self._in_changes if run_id else self._in_commits
                by_subject[subject].append((sha, EditToTest(Happening(happening), path, subject)))

    def happenings(self, names: dict[int, TestName]) -> list[tuple[float, Happening]]:
        """Return what happened to a test on the default branch, and when. `names` has its names by id."""
        found: list[tuple[float, Happening]] = []
        all_names = list(names.values())
        for sha, edits in _by_sha(self._in_commits, all_names).items():
            for happening in happenings_to(all_names, edits):
                at = self._runs.commit_time(self._repository.default_branch, sha)
                if at is None:
                    continue
                if happening is not Happening.MAYBE_SKIPPED:
                    found.append((at, happening))
                elif self._has_fewer_tests_from(at):
                    found.append((at, Happening.SKIPPED))
        if not any(happening is Happening.ADDED for _, happening in found):
            found += self._added_by_pull_request(names)
        return found

    def _added_by_pull_request(self, names: dict[int, TestName]) -> list[tuple[float, Happening]]:
        """A test that first failed in the pull request that adds it reaches the branch with the merge."""
        all_names = list(names.values())
        adding_shas = []
        for sha, edits in _by_sha(self._in_changes, all_names).items():
            if Happening.ADDED in happenings_to(all_names, edits):
                adding_shas.append(sha)
        if not adding_shas:
            return []
        failures = Failure.objects.counted().filter(test__in=names).order_by("at")
        run = (
            Run.objects.filter(pk__in=failures.values("job__attempt__run")[:1]).select_related("pull").first()
        )
        if run is None or run.sha not in adding_shas or run.is_tracked or run.pull is None:
            return []
        if run.pull.merged_at:
            return [(run.pull.merged_at.timestamp(), Happening.ADDED)]
        return [(FOREVER, Happening.ADDED)]

    def _has_fewer_tests_from(self, commit_time: float) -> bool:
        """True if every variant that counts its tests ran fewer of them after this commit than before it."""
        if commit_time not in self._fewer_tests_cache:
            at = datetime.fromtimestamp(commit_time, UTC)
            runs = self._repository.runs.filter(branch=self._repository.default_branch, is_tracked=True)
            before = _count_tests(runs.filter(created_at__lt=at).order_by("-created_at"))
            after = _count_tests(runs.filter(created_at__gte=at).order_by("created_at"))
            variant_ids = before.keys() & after.keys()
            has_fewer = all(after[variant_id] < before[variant_id] for variant_id in variant_ids)
            self._fewer_tests_cache[commit_time] = bool(variant_ids) and has_fewer
        return self._fewer_tests_cache[commit_time]


def _by_sha(
    by_subject: dict[str, list[tuple[str, EditToTest]]], names: list[TestName]
) -> dict[str, list[EditToTest]]:
    edits = defaultdict(list)
    for subject in set().union(*map(subjects_of, names)):
        for sha, edit in by_subject.get(subject, []):
            edits[sha].append(edit)
    return edits


def _count_tests(runs: QuerySet[Run]) -> dict[int, int]:
    """Return, by variant, how many tests its quiet logs count in the first of these runs that has any."""
    run_ids = list(runs.values_list("pk", flat=True)[:RUNS_SEARCHED])
    jobs = Job.objects.filter(
        attempt__run__in=run_ids, attempt__number=1, implied_passes=Job.ImpliedPasses.OTHERS_PASSED
    )
    logs = Report.objects.filter(job__in=jobs, is_log=True)
    totals = logs.values_list("job__attempt__run", "job__variant").annotate(Sum("cases"))
    counts: dict[int, int] = {}
    for _run_id, variant_id, cases in sorted(totals, key=lambda total: run_ids.index(total[0])):
        counts.setdefault(variant_id, cases)
    return counts
