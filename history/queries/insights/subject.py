"""Loads the history of an insight's subject: one test, or one cluster."""

from collections import Counter
from functools import cached_property

from django.db.models import Count, QuerySet

from analysis.stats.assessment import Assessment
from analysis.stats.observations import Observation, Observations
from history.models import Cluster, Failure, Repository, Test
from history.timelines.loader import JOB_FAILURES, TimelineLoader

# A cluster's passes are those of the tests that it hit most. One outage can hit thousands.
MOST_TESTS = 12


class SubjectHistory:
    """Each part is loaded when it is first read, and then kept."""

    def __init__(self, repository: Repository, subject: Test | Cluster) -> None:
        self.repository = repository
        self.subject = subject
        self.loader = TimelineLoader(repository)

    @cached_property
    def failures(self) -> QuerySet[Failure]:
        if isinstance(self.subject, Cluster):
            return Failure.objects.counted().filter(fingerprint__in=self.subject.fingerprints.all())
        return Failure.objects.counted().filter(test__in=self.subject.all_ids())

    @cached_property
    def fingerprints(self) -> set[int] | None:
        """A cluster's fingerprints. None for a test, all of whose failures count."""
        if isinstance(self.subject, Cluster):
            return set(self.subject.fingerprints.values_list("pk", flat=True))
        return None

    @cached_property
    def tests(self) -> list[Test]:
        """The test itself, or those that the cluster hit most, the most hit first."""
        if isinstance(self.subject, Test):
            return [self.subject]
        tests = Test.objects.in_bulk(self._test_ids)
        return [tests[pk] for pk in self._test_ids if pk in tests]

    @cached_property
    def assessments(self) -> dict[int, Assessment]:
        """By test id. A cluster's failures that have no test are under `JOB_FAILURES`."""
        return {history.test_id: history.assessment for history in self.loader.histories(self._test_ids)}

    def assessments_with_latest_flake(self) -> dict[int, Assessment]:
        """Return those of `tests` by id, and that of the test that flaked last, even if seldom hit."""
        assessments = {test.pk: self.assessments[test.pk] for test in self.tests}
        if len(self._test_ids) < MOST_TESTS:
            return assessments
        flakes = self.failures.filter(is_flake=True).exclude(test=None)
        latest_id = flakes.order_by("-at").values_list("test", flat=True).first()
        if latest_id and self.loader.canonical(latest_id) not in assessments:
            for history in self.loader.histories([self.loader.canonical(latest_id)]):
                assessments[history.test_id] = history.assessment
        return assessments

    @cached_property
    def observations(self) -> Observations:
        assessments = list(self.assessments.values())
        return Observations(assessments, self.fingerprints, self._failures_of_other_tests())

    @cached_property
    def _test_ids(self) -> list[int]:
        """The most hit first. `JOB_FAILURES` may be among them."""
        if isinstance(self.subject, Test):
            return [self.subject.pk]
        hits: Counter[int] = Counter()
        for test_id, failures in self.failures.values_list("test").annotate(Count("pk")).order_by("test"):
            hits[self.loader.canonical(test_id)] += failures
        return [test_id for test_id, _ in hits.most_common(MOST_TESTS)]

    def _failures_of_other_tests(self) -> list[Observation]:
        """Return a cluster's failures in the tests beyond `MOST_TESTS`, whose timelines we don't load."""
        if len(self._test_ids) < MOST_TESTS:
            return []
        loaded_ids = []
        for test_id in self._test_ids:
            if test_id != JOB_FAILURES:
                loaded_ids += self.loader.names_of(test_id)
        others = self.failures.exclude(test__in=loaded_ids)
        rows = list(others.values_list("job", "is_flake", "is_first_try").distinct())
        job_runs = self.loader.job_runs
        job_runs.load({job_id for job_id, _, _ in rows})

        observations = []
        for job_id, is_flake, is_first_try in rows:
            if job_id in job_runs.by_job:
                is_first = is_first_try and job_id not in job_runs.pruned
                job = job_runs.by_job[job_id]
                observations.append(Observation(job, failed=True, flaked=is_flake, is_first=is_first))
        return observations
