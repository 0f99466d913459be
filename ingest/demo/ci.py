"""The simulated CI: runs a day's pushes on runners, and re-runs them as people would."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from ingest.demo.content import ERRORS, TESTS, Error, Test
from ingest.demo.flakes import END_TO_END, FLAKES, LINUX, WINDOWS, Conditions
from ingest.demo.schedule import LANDED, LINT, SEED, Push

TYPICAL_SECONDS = {LINT: 50, LINUX: 250, WINDOWS: 380, END_TO_END: 400}
TIME_LIMIT = timedelta(minutes=15)  # of the step that runs the tests
MOST_ATTEMPTS = 4
# When the package index was down: a day's age, and which of that day's pushes it hit.
OUTAGES = {47: slice(1, 4), 31: slice(3, 5), 5: slice(2, 4)}


class Try(NamedTuple):
    test: Test
    seconds: float
    error: Error | None = None
    is_skipped: bool = False


@dataclass
class Job:
    id: int
    push: Push
    name: str
    started_at: datetime
    finished_at: datetime
    runner: str
    host: str  # empty on GitHub's runners
    random: Random
    tries: list[Try] = field(default_factory=list)
    collected: int = 0  # how many tests pytest found; if it hangs, it doesn't try them all
    is_offline: bool = False  # it couldn't reach the package index

    @property
    def errors(self) -> list[Error]:
        return [test_try.error for test_try in self.tries if test_try.error]

    @property
    def hangs(self) -> bool:
        return any(error.hangs for error in self.errors)

    @property
    def is_red(self) -> bool:
        fails_lint = self.name == LINT and LINT in self.push.bugs
        return self.is_offline or fails_lint or any(not error.is_retried for error in self.errors)

    @property
    def os(self) -> str:
        return "windows" if self.name == WINDOWS else "linux"

    def overlaps(self, other: "Job") -> bool:
        return self.started_at < other.finished_at and other.started_at < self.finished_at


class Attempt(NamedTuple):
    push: Push
    number: int
    started_at: datetime
    jobs: list[Job]

    @property
    def is_red(self) -> bool:
        return any(job.is_red for job in self.jobs)


def run_day(pushes: Sequence[Push]) -> list[Attempt]:
    """Run the pushes of one day, and return their attempts, with re-runs last."""
    all_jobs: list[Job] = []
    attempts = []
    for push in pushes:
        attempts.append(_schedule_attempt(push, 1, push.at, list(TYPICAL_SECONDS), all_jobs))

    offline_pushes: Sequence[Push] = []
    if pushes[0].age in OUTAGES:
        offline_pushes = pushes[OUTAGES[pushes[0].age]]

    for attempt in attempts:  # the list grows as people press "Re-run failed jobs"
        is_in_outage = attempt.number == 1 and attempt.push in offline_pushes
        for job in attempt.jobs:
            if is_in_outage and job.name in (LINUX, WINDOWS):
                job.is_offline = True
                job.finished_at = job.started_at + timedelta(seconds=70)
            elif job.name != LINT:
                concurrent = [other for other in all_jobs if other.push != job.push and job.overlaps(other)]
                _run_tests(job, concurrent)
        rerun_at = _choose_rerun_time(attempt)
        if rerun_at:
            failed = [job.name for job in attempt.jobs if job.is_red]
            attempts.append(_schedule_attempt(attempt.push, attempt.number + 1, rerun_at, failed, all_jobs))
    return attempts


def _schedule_attempt(
    push: Push, number: int, at: datetime, names: list[str], all_jobs: list[Job]
) -> Attempt:
    """Make an attempt whose jobs each have a time and a runner, and add the jobs to `all_jobs`."""
    jobs = []
    for index, name in enumerate(names):
        job_id = push.run_id * 3 + number * 10 + index
        random = Random(f"{SEED} {job_id}")
        start = at + timedelta(seconds=random.randint(3, 12))
        end = start + timedelta(seconds=round(TYPICAL_SECONDS[name] * random.uniform(0.9, 1.15)))
        job = Job(job_id, push, name, start, end, f"GitHub Actions {job_id % 10**7}", "", random)
        if name == END_TO_END:
            job.runner = random.choice(_free_self_hosted_runners(job, all_jobs))
            job.host = job.runner[:-1]  # "shop-ci-2a" is on "shop-ci-2"
        jobs.append(job)
    all_jobs.extend(jobs)
    return Attempt(push, number, at, jobs)


def _free_self_hosted_runners(job: Job, all_jobs: list[Job]) -> list[str]:
    busy = {other.runner for other in all_jobs if job.overlaps(other)}
    hosts = ["shop-ci-1", "shop-ci-2"]
    if job.push.age <= LANDED["third_host"]:
        hosts.append("shop-ci-3")
    free = []
    for host in hosts:
        for slot in "abc":
            if host + slot not in busy:
                free.append(host + slot)
    return free


def _run_tests(job: Job, concurrent: list[Job]) -> None:
    """Fill in the job's tries. `concurrent` holds the jobs of other pushes that run at the same time."""
    tests = _collect_tests(job)
    job.collected = len(tests)
    error_names = _choose_errors(job, [test.name for test in tests], concurrent)
    slowness = job.random.uniform(0.9, 1.1)
    if job.name == WINDOWS:
        slowness *= 1.6
    for test in tests:
        if test.linux_only and job.name == WINDOWS:
            job.tries.append(Try(test, 0, is_skipped=True))
            continue
        seconds = test.seconds * slowness * (0.85 + job.random.expovariate(6))
        if test.name not in error_names:
            job.tries.append(Try(test, seconds))
            continue
        error = ERRORS[error_names[test.name]]
        job.tries.append(Try(test, seconds + error.waits, error))
        if error.hangs:
            job.finished_at = job.started_at + TIME_LIMIT + timedelta(minutes=1)
            return


def _collect_tests(job: Job) -> list[Test]:
    """Return the job's tests in the order in which it runs them."""
    if job.name == END_TO_END:
        return [test for test in TESTS if test.file.startswith("tests/e2e/")]
    tests = [test for test in TESTS if not test.file.startswith("tests/e2e/")]
    if job.name == LINUX:
        # Shuffle as pytest-randomly does: the files, and then the tests within each.
        file_order: dict[str, float] = {}
        for test in tests:
            if test.file not in file_order:
                file_order[test.file] = job.random.random()
        tests.sort(key=lambda test: (file_order[test.file], job.random.random()))
    return tests


def _choose_errors(job: Job, order: list[str], concurrent: list[Job]) -> dict[str, str]:
    """Decide which tests fail in this job. Returns the name of the error for each such test's name."""
    shares_host = bool(job.host) and any(other.host == job.host for other in concurrent)
    conditions = Conditions(job.name, job.push.age, order, bool(concurrent), shares_host, job.random)
    errors: dict[str, str] = {}
    for flake in FLAKES:
        errors.update(flake(conditions))

    # pytest prints traces only at its end, so a hang would leave the other failures unexplained.
    hangs = {test: error for test, error in errors.items() if ERRORS[error].hangs}
    if hangs:
        errors = hangs

    if job.push.staged_flakes is not None:
        errors = {}
        if job.name in job.push.staged_flakes:
            error = job.push.staged_flakes[job.name]
            errors[ERRORS[error].tests[0]] = error

    for bug in job.push.bugs:
        if bug != LINT:
            for test in ERRORS[bug].tests:
                errors[test] = bug
    return errors


def _choose_rerun_time(attempt: Attempt) -> datetime | None:
    """Return when someone re-runs the attempt's failed jobs, or None if nobody does."""
    push = attempt.push
    if not attempt.is_red or push.staged_flakes is not None or attempt.number == MOST_ATTEMPTS:
        return None
    if push.bugs and attempt.number == 1:
        chance = 0.3  # someone hopes that it is a flake
    elif push.bugs:
        chance = 0.0
    elif push.pull and push.is_final:
        chance = 1.0  # it can't be merged until it is green
    else:
        chance = 0.75
    random = attempt.jobs[0].random
    if random.random() >= chance:
        return None
    ended = max(job.finished_at for job in attempt.jobs)
    return ended + timedelta(minutes=random.randint(2, 14))
