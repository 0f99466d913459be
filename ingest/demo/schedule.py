"""What the simulated teams push, and when.

Time is counted in working days before today, so the same things happen whatever today's date is.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from string import Template

from history.store import CommitFacts
from ingest.demo.content import read_table

SEED = 20  # with this seed, every flake happens often enough to be found
WORKING_DAYS = 64  # with their weekends, 90 days
# How many working days ago each key change landed. They are the "landmarks" of changes.toml.
LANDED = {
    "shared_queue": 46,
    "third_host": 23,
    "pool_fix": 22,
    "live_sandbox": 15,
    "breakage": 12,
    "repair": 11,
    "stock_fix": 13,
    "new_decoder": 9,
}
LINT = "lint"  # the lint job's name, and the bug that fails it
REVIEW_TIME = timedelta(hours=2)  # the least time between a pull request's pushes, and before its merge


@dataclass
class Pull:
    title: str
    team: str
    files: list[str]  # those that it edits
    # One for each push still to come: the error that it causes, or "".
    pushes_left: list[str] = field(default_factory=lambda: [""])
    number: int = 0
    head_sha: str = ""
    opened_at: datetime | None = None
    updated_at: datetime | None = None
    merge: CommitFacts | None = None

    @property
    def branch(self) -> str:
        words = re.findall(r"[\w.]+", self.title.lower())
        words = [word for word in words if word not in ("a", "an", "the")]
        return f"{self.team}/{'-'.join(words[:4])}"


@dataclass(frozen=True)
class Push:
    """A push to main or to a pull request. Each one starts a run."""

    run_id: int
    at: datetime
    age: int  # in working days
    title: str
    sha: str
    pull: Pull | None = None  # None on main
    base_sha: str = ""
    bugs: tuple[str, ...] = ()  # errors that its code always ends in
    is_final: bool = True  # its author means to merge it as it is
    # For today's last pushes: by job, the error of the only flake that hits it. Nobody re-runs those.
    staged_flakes: dict[str, str] | None = None


class Schedule:
    """All the commits, pull requests and pushes up to `now`. The same time gives the same schedule."""

    def __init__(self, now: datetime) -> None:
        self.commits: list[CommitFacts] = []
        self.pulls: list[Pull] = []
        self.key_commits: dict[str, CommitFacts] = {}
        self.days: list[list[Push]] = []  # oldest first; the last is today
        self._random = Random(SEED)
        self._changes = read_table("changes.toml")
        self._backlog = self._new_pulls()
        self._run_id = 7_204_110_000
        self._is_broken = False  # whether main has a bug at this point
        dates = _working_days(now.astimezone(UTC).date())
        self._commit(datetime.combine(dates[0], time(7), UTC), "Release 4.2", "platform")
        for age, day in zip(range(WORKING_DAYS, 0, -1), dates, strict=True):
            self.days.append(list(self._pushes_of_day(age, datetime.combine(day, time(7, 15), UTC))))
        self.days.append(list(self._pushes_of_today(now)))

    def _pushes_of_day(self, age: int, at: datetime) -> Iterator[Push]:
        """Yield one day's pushes: first any key change that lands on it, and then ordinary work."""
        for name, landed in LANDED.items():
            if landed != age:
                continue
            pull = Pull(**self._changes["landmarks"][name])
            self._is_broken = False
            yield self._push(pull, at, age)
            # The breakage passes as a pull request, but clashes with what landed meanwhile.
            self._is_broken = name == "breakage"
            yield self._merge(pull, at + timedelta(minutes=70), age)
            self.key_commits[name] = self.commits[-1]
        at += timedelta(minutes=75)
        for index in range(self._random.randint(5, 8)):
            # People push in bursts, so some runs are under way together.
            if index > 0 and self._random.random() < 0.2:
                at += timedelta(seconds=self._random.randint(20, 110))
            else:
                at += timedelta(seconds=self._random.randint(1500, 3900))
            yield self._next_push(at, age)

    def _pushes_of_today(self, now: datetime) -> Iterator[Push]:
        for minutes in (290, 245, 244, 190):
            yield self._next_push(now - timedelta(minutes=minutes), 0)
        for staged in self._changes["today"]:
            pull = Pull(staged["title"], staged["team"], staged["files"], [staged.get("error", "")])
            push = self._push(pull, now - timedelta(minutes=staged["minutes_ago"]), 0)
            yield replace(push, staged_flakes=staged["flakes"])

    def _next_push(self, at: datetime, age: int) -> Push:
        """Choose what happens next: a merge, another push to an open pull request, or a new one."""
        still_open = [pull for pull in self.pulls if not pull.merge]
        waiting = [pull for pull in still_open if pull.updated_at and at - pull.updated_at >= REVIEW_TIME]
        approved = [pull for pull in waiting if not pull.pushes_left]
        if self._is_broken and approved and self._random.random() < 0.6:
            return self._merge(approved[0], at, age)
        if waiting and self._random.random() < len(still_open) / 7:
            pull = self._random.choice(waiting[:3])
            if pull.pushes_left:
                return self._push(pull, at, age)
            return self._merge(pull, at, age)
        return self._push(next(self._backlog), at, age)

    def _push(self, pull: Pull, at: datetime, age: int) -> Push:
        if not pull.number:
            pull.number = 1180
            if self.pulls:
                # Issues take some of the numbers.
                pull.number = self.pulls[-1].number + self._random.choice((1, 1, 2))
            pull.opened_at = at
            self.pulls.append(pull)
        bug = pull.pushes_left.pop(0)
        pull.head_sha = self._new_sha()
        pull.updated_at = at
        bugs = self._bugs_on_main
        if bug:
            bugs += (bug,)
        return Push(
            run_id=self._new_run_id(),
            at=at,
            age=age,
            title=pull.title,
            sha=pull.head_sha,
            pull=pull,
            base_sha=self.commits[-1].sha,
            bugs=bugs,
            is_final=not pull.pushes_left,
        )

    def _merge(self, pull: Pull, at: datetime, age: int) -> Push:
        commit = self._commit(at, f"{pull.title} (#{pull.number})", pull.team)
        pull.merge = commit
        pull.updated_at = at
        return Push(self._new_run_id(), at, age, commit.title, commit.sha, bugs=self._bugs_on_main)

    def _commit(self, at: datetime, title: str, team: str) -> CommitFacts:
        parent = self.commits[-1].sha if self.commits else ""
        self.commits.append(CommitFacts(self._new_sha(), parent, at, title, f"{team}-team"))
        return self.commits[-1]

    @property
    def _bugs_on_main(self) -> tuple[str, ...]:
        return ("no_address",) if self._is_broken else ()

    def _new_sha(self) -> str:
        return self._random.randbytes(20).hex()

    def _new_run_id(self) -> int:
        self._run_id += self._random.randint(1_000, 90_000)
        return self._run_id

    def _new_pulls(self) -> Iterator[Pull]:
        """Yield pull requests without end: planned work, mixed with updates of dependencies."""
        planned = self._planned_pulls()
        self._random.shuffle(planned)
        update_titles = self._update_titles()
        while True:
            if planned and self._random.random() < 0.77:
                yield planned.pop()
            else:
                yield Pull(next(update_titles), "platform", ["pyproject.toml", "uv.lock"])

    def _planned_pulls(self) -> list[Pull]:
        pulls = []
        for package, entry in self._changes["packages"].items():
            for title, files in self._work_in(package).items():
                # One, two or three good pushes, or a lint error and its fix.
                patterns = [[""], ["", ""], ["", "", ""], [LINT, ""]]
                pushes = self._random.choices(patterns, weights=[9, 8, 2, 1])[0]
                if not files[0].endswith(".py"):
                    pushes = [""] * len(pushes)  # it has nothing to lint
                pulls.append(Pull(title, entry["team"], files, pushes))
        for mistake in self._changes["mistakes"]:
            pulls.append(Pull(mistake["title"], mistake["team"], mistake["files"], [mistake["error"], ""]))
        return pulls

    def _work_in(self, package: str) -> dict[str, list[str]]:
        """Return the files of each of a package's pull requests, by its title."""
        work = {}
        for title, modules in self._changes["packages"][package]["work"].items():
            work[title] = [f"shop/{package}/{module}.py" for module in modules]
        for chore, paths in self._changes["chores"].items():
            title = Template(chore).substitute(package=package)
            work[title] = [Template(path).substitute(package=package) for path in paths]
        return work

    def _update_titles(self) -> Iterator[str]:
        for patch in itertools.count(1):
            for dependency in self._changes["dependencies"]:
                name, series = dependency.split()
                yield f"Update {name} to {series}.{patch}"


def _working_days(today: date) -> list[date]:
    """Return the WORKING_DAYS weekdays before today, oldest first."""
    days: list[date] = []
    day = today
    while len(days) < WORKING_DAYS:
        day -= timedelta(days=1)
        if day.weekday() < 5:
            days.append(day)
    return sorted(days)
