"""Builds histories for tests, from real JUnit XML through the real readers and store."""

import difflib
import io
import itertools
from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape, quoteattr

from analysis.diffs import read_diff
from analysis.files import read_file
from history import store
from history.models import Attempt, Test
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from verdicts.failures import verdicts_of
from verdicts.summarising import summarise


def trace(error="TimeoutError: no reply", function="wait", source="raise TimeoutError(why)"):
    """A failure as `pytest --tb=short` prints it."""
    return f"shop/gateway.py:41: in {function}\n    {source}\nE   {error}"


TIMEOUT = trace()
KEY_ERROR = trace("KeyError: 'rate'", "total", 'rate = config["rate"]')
SKIP = object()
RETRIED = object()  # failed, then passed, as pytest-rerunfailures writes it


def junit(results, at=None):
    """`results` maps a test's name to None (passed), a trace, SKIP or RETRIED."""
    cases = []
    for name, result in results.items():
        head = f'<testcase classname="tests.test_shop" name={quoteattr(name)} time="0.25"'
        if result is SKIP:
            cases.append(f'{head}><skipped type="pytest.skip"/></testcase>')
        elif result is RETRIED:
            cases += [f"{head}/>"] * 2
        else:
            cases.append(f"{head}><failure>{escape(result)}</failure></testcase>" if result else f"{head}/>")
    stamp = f' timestamp="{at.isoformat()}"' if at else ""
    return f'<testsuites><testsuite name="pytest"{stamp}>{"".join(cases)}</testsuite></testsuites>'.encode()


def unified_diff(files):
    """`files` maps a path to its text before and after, where None means that there is no such file."""
    lines = []
    for path, (before, after) in files.items():
        names = ["/dev/null" if text is None else path for text in (before, after)]
        sides = [(text or "").splitlines() for text in (before, after)]
        lines += difflib.unified_diff(*sides, *names, lineterm="")
    return "\n".join(lines) + "\n"


def diff(*paths, files=()):
    """A diff that edits the first line of each path. `files={…}` adds files as `unified_diff` takes them."""
    edits = dict.fromkeys(paths, ("a = 1", "a = 2")) | dict(files)
    return read_diff(unified_diff(edits).encode())


class History:
    """A repository whose clock moves on ten minutes with each run.

    A job is given as its results (see `junit`), as the bytes of a log, or as None when it left nothing.
    """

    def __init__(self, name="acme/shop", tests=("test_pay", "test_cart"), days_ago=20):
        self.repository = store.add_repository(name)
        self.passing = dict.fromkeys(tests)
        self.now = datetime.now(UTC).replace(microsecond=0) - timedelta(days=days_ago)
        self.tip = ""
        self.workflow = "ci.yml"
        self.is_live = False  # whether results arrive as their jobs end, and so can be news
        self._numbers = itertools.count(1)

    def commit(self, title="Change"):
        """Land a commit on main without running anything."""
        self.now += timedelta(minutes=1)
        parent, self.tip = self.tip, f"{next(self._numbers):07x}".ljust(40, "a")
        facts = store.CommitFacts(self.tip, parent, self.now, title)
        store.record_commits(self.repository, "main", self.tip, [facts])
        return self.tip

    def main(self, results=(), *, jobs=None, times=1, sha=None, title="Change", **job_fields):
        """Land a commit and run it, `times` times over. Returns the last attempt."""
        for _ in range(times):
            run = self._run(sha=sha or self.commit(title), branch="main", event="push")
            attempt = self._attempt(run, 1, jobs or {"test": dict(results)}, job_fields)
        return attempt

    def pull(self, number, results=(), *, jobs=None, base=None, fork=False, **job_fields):
        """Push to a pull request and run it."""
        sha, branch = f"{next(self._numbers):07x}".ljust(40, "b"), f"change-{number}"
        pull = store.record_pull(
            self.repository,
            number,
            title=f"Change {number}",
            is_fork=fork,
            head_sha=sha,
            head_branch=branch,
            base_branch="main",
            updated_at=self.now,
        )
        run = self._run(
            sha=sha, branch=branch, event="pull_request", pull=pull, is_fork=fork, base_sha=base or self.tip
        )
        return self._attempt(run, 1, jobs or {"test": dict(results)}, job_fields)

    def push(self, branch, results=()):
        """Push to a branch other than main, and run it."""
        run = self._run(sha=f"{next(self._numbers):07x}".ljust(40, "c"), branch=branch, event="push")
        return self._attempt(run, 1, {"test": dict(results)}, {})

    def rerun(self, attempt, results=(), *, jobs=None, **job_fields):
        return self._attempt(attempt.run, attempt.number + 1, jobs or {"test": dict(results)}, job_fields)

    def merge(self, number):
        """Returns the commit; run it with `main(sha=…)`."""
        sha = self.commit(f"Change {number}")
        times = dict.fromkeys(("merged_at", "closed_at", "updated_at"), self.now)
        store.record_pull(self.repository, number, merge_sha=sha, **times)
        return sha

    def touched(self, what, changes):
        """Store a `diff(…)` as that of an attempt's change, or of a commit on main, given by its SHA."""
        if not isinstance(what, str) and not what.run.is_tracked:
            store.record_run_diff(what.run, changes, what.run.base_sha)
            return what
        commit = self.repository.commits.get(sha=what if isinstance(what, str) else what.run.sha)
        facts = store.CommitDiffFacts(commit.sha, commit.parent_sha, changes)
        store.record_commit_diffs(self.repository, [facts])
        return what

    def flake(self, name="test_pay", text=TIMEOUT, times=3, clean=9):
        """Make a known flake: on main it fails one run in `clean` + 1, and passes when re-run."""
        for _ in range(times):
            self.main(times=clean)
            self.rerun(self.main({name: text}))

    def summarise(self):
        summarise(self.repository)

    def judged(self, attempt):
        self.summarise()
        return verdicts_of(self.repository, Attempt.objects.filter(pk=attempt.pk))

    def verdicts(self, attempt):
        return [each.verdict.value for each in self.judged(attempt)]

    def test(self, name="test_pay"):
        self.summarise()
        return Test.objects.get(repository=self.repository, title=name)

    def _run(self, **fields):
        key = str(9000 + next(self._numbers))
        return store.record_run(
            self.repository, key, created_at=self.now, workflow=self.workflow, from_github=True, **fields
        )

    def _attempt(self, run, number, jobs, job_fields):
        start, self.now = self.now + timedelta(minutes=1), self.now + timedelta(minutes=10)
        outcomes = {name: _conclusion(output) for name, output in jobs.items()}
        conclusion = "failure" if "failure" in outcomes.values() else "success"
        attempt = store.record_attempt(run, number, started_at=start, conclusion=conclusion)
        with store.updating_attempt(attempt, self.is_live):
            for name, output in jobs.items():
                times = {"started_at": start, "finished_at": start + timedelta(minutes=5)}
                fields = {**times, "conclusion": outcomes[name], **job_fields}
                job = store.record_job(attempt, name, github_id=next(self._numbers), **fields)
                if output is not None:
                    body = output if isinstance(output, bytes) else junit(self.passing | output, start)
                    for file in read_file("output", io.BytesIO(body)):
                        store.record_file(job, file)
        return attempt


def _conclusion(output):
    if isinstance(output, dict):
        return "failure" if any(isinstance(result, str) for result in output.values()) else "success"
    return "failure" if output is None or b"##[error]" in output else "success"


def job_log(command, *lines, red=True):
    """A GitHub Actions log of one step."""
    step = [f"##[group]Run {command}", command, "##[endgroup]", *lines]
    ending = ["##[error]Process completed with exit code 1."] * red + ["Cleaning up orphan processes"]
    every = ["Current runner version: '2.330.0'", *step, *ending]
    return "".join(f"2026-01-06T08:12:35.7758949Z {line}\n" for line in every).encode()


def quiet_pytest_log(failed=None, passed=2):
    """pytest without -v, which names only the tests that failed. `failed` maps names to traces."""
    failed = failed or {}
    lines = [" test session starts ".center(80, "="), f"collected {passed + len(failed)} items", ""]
    lines += [f"tests/test_shop.py {'F' * len(failed)}{'.' * passed}".ljust(73) + "[100%]", ""]
    if failed:
        lines.append(" FAILURES ".center(80, "="))
        for name, text in failed.items():
            lines += [f" {name} ".center(80, "_"), *text.splitlines()]
        lines.append(" short test summary info ".center(80, "="))
        lines += [f"FAILED tests/test_shop.py::{name}" for name in failed]
    totals = f"{len(failed)} failed, " * bool(failed) + f"{passed} passed"
    return job_log("pytest", *lines, f" {totals} in 1.20s ".center(80, "="), red=bool(failed))


def snapshot(repository):
    """All that a user can see of a repository, with no database id in it."""
    stats = PeriodStats(RunScope(repository, days=None))
    tests = list(repository.tests.select_related("first_failure__job__attempt__run"))
    rates = stats.rates([test.pk for test in tests])
    judged = verdicts_of(repository, Attempt.objects.filter(run__repository=repository))

    def place(failure):
        return failure.job.attempt.run.key, failure.job.attempt.number, failure.job.name

    return {
        "verdicts": {
            (*place(each.failure), each.test and each.test.name): (each.verdict, each.reason, each.links)
            for each in judged
        },
        "failures": sorted(
            (*place(each.failure), each.later, each.fingerprint.cluster.title) for each in judged
        ),
        "tests": {
            test.name: (test.state, rates[test.pk], test.first_failure and place(test.first_failure))
            for test in tests
        },
        "days": stats.days.to_dict("index"),
        "trend": stats.failures["verdict"].value_counts().to_dict(),
    }
