"""The simulated CI: runs a day's pushes on runners, and re-runs them as people would."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from ingest.demo.content import ERRORS, TESTS, Error, Test
from ingest.demo.schedule import LANDED, LINT, SEED, Push
from ingest.demo.stories import END_TO_END, LINUX, NEWEST_FLAKES, STORIES, WINDOWS, Conditions

TYPICAL_SECONDS = {LINT: 50, LINUX: 250, WINDOWS: 380, END_TO_END: 400}
TIME_LIMIT = timedelta(minutes=15)  # of the step that runs the tests
MOST_ATTEMPTS = 4
# The package index was down for these of a day's pushes, by the day's age.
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
    collected: int = 0  # more than it tries, if it hangs
    is_offline: bool = False

    @property
    def errors(self) -> list[Error]:
        return [each.error for each in self.tries if each.error]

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
    booked: list[Job] = []
    attempts = [_book(push, 1, push.at, list(TYPICAL_SECONDS), booked) for push in pushes]
    offline = pushes[OUTAGES.get(pushes[0].age, slice(0))]
    for attempt in attempts:  # it grows as people press "Re-run failed jobs"
        for job in attempt.jobs:
            if attempt.number == 1 and attempt.push in offline and job.name in (LINUX, WINDOWS):
                job.is_offline, job.finished_at = True, job.started_at + timedelta(seconds=70)
            else:
                _run(job, [other for other in booked if other.push != job.push and job.overlaps(other)])
        if at := _rerun_at(attempt):
            failed = [job.name for job in attempt.jobs if job.is_red]
            attempts.append(_book(attempt.push, attempt.number + 1, at, failed, booked))
    return attempts


def _book(push: Push, number: int, at: datetime, names: list[str], booked: list[Job]) -> Attempt:
    """Gives each job a time and a runner."""
    jobs = []
    for place, name in enumerate(names):
        job_id = push.run_id * 3 + number * 10 + place
        random = Random(f"{SEED} {job_id}")
        start = at + timedelta(seconds=random.randint(3, 12))
        end = start + timedelta(seconds=round(TYPICAL_SECONDS[name] * random.uniform(0.9, 1.15)))
        job = Job(job_id, push, name, start, end, f"GitHub Actions {job_id % 10**7}", "", random)
        if name == END_TO_END:
            busy = {other.runner for other in booked if job.overlaps(other)}
            hosts = range(1, 4 if push.age <= LANDED["third_host"] else 3)
            runners = [f"shop-ci-{host}{slot}" for host in hosts for slot in "abc"]
            job.runner = random.choice([runner for runner in runners if runner not in busy])
            job.host = job.runner[:-1]
        jobs.append(job)
    booked += jobs
    return Attempt(push, number, at, jobs)


def _run(job: Job, others: list[Job]) -> None:
    if job.name == LINT:
        return
    tests = [test for test in TESTS if test.file.startswith("tests/e2e/") == (job.name == END_TO_END)]
    if job.name == LINUX:
        # As pytest-randomly does: the files, and then the tests within each.
        places = {file: job.random.random() for file in dict.fromkeys(test.file for test in tests)}
        tests.sort(key=lambda test: (places[test.file], job.random.random()))
    job.collected = len(tests)
    errors = _errors(job, [test.name for test in tests], others)
    pace = job.random.uniform(0.9, 1.1) * (1.6 if job.name == WINDOWS else 1)
    for test in tests:
        if test.linux_only and job.name == WINDOWS:
            job.tries.append(Try(test, 0, is_skipped=True))
            continue
        error = ERRORS[errors[test.name]] if test.name in errors else None
        seconds = test.seconds * pace * (0.85 + job.random.expovariate(6))
        job.tries.append(Try(test, seconds + (error.waits if error else 0), error))
        if error and error.hangs:
            job.finished_at = job.started_at + TIME_LIMIT + timedelta(minutes=1)
            return


def _errors(job: Job, order: list[str], others: list[Job]) -> dict[str, str]:
    """The name of each failing test's error."""
    shares_host = bool(job.host) and any(other.host == job.host for other in others)
    now = Conditions(job.name, job.push.age, order, bool(others), shares_host, job.random)
    flakes = {test: error for story in STORIES for test, error in story(now)}
    # pytest prints traces only at its end, so a hang would leave the others unexplained.
    flakes = {test: error for test, error in flakes.items() if ERRORS[error].hangs} or flakes
    if job.push.is_newest:
        flakes = dict([NEWEST_FLAKES[job.name]]) if job.name in NEWEST_FLAKES else {}
    return flakes | {test: bug for bug in job.push.bugs if bug != LINT for test in ERRORS[bug].tests}


def _rerun_at(attempt: Attempt) -> datetime | None:
    push, random = attempt.push, attempt.jobs[0].random
    if not attempt.is_red or push.is_newest or attempt.number == MOST_ATTEMPTS:
        return None
    if push.bugs:
        chance = 0.3 if attempt.number == 1 else 0.0  # someone hopes that it is a flake
    else:
        chance = 1.0 if push.pull and push.is_final else 0.75
    ended = max(job.finished_at for job in attempt.jobs)
    return ended + timedelta(minutes=random.randint(2, 14)) if random.random() < chance else None
