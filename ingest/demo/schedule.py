"""What the simulated teams push, and when.

Time is counted in working days before today, so the same things happen whatever today's date is.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from string import Template

from history.store import CommitFacts
from ingest.demo.content import read_table

SEED = 20  # one under which every story has enough cases to be found
WORKING_DAYS = 64  # with their weekends, 90 days
# How many working days ago each landmark of changes.toml landed.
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
LINT = "lint"  # in place of an error's name
REVIEW = timedelta(hours=2)  # at least this long passes between a pull request's pushes, and before its merge


@dataclass
class Pull:
    title: str
    team: str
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
        return f"{self.team}/{'-'.join([word for word in words if word not in ('a', 'an', 'the')][:4])}"


@dataclass(frozen=True)
class Push:
    """It starts one run."""

    run_id: int
    at: datetime
    age: int  # in working days
    title: str
    sha: str
    pull: Pull | None = None  # None on main
    base_sha: str = ""
    bugs: tuple[str, ...] = ()  # errors that its code always ends in
    is_final: bool = True  # its author means to merge it as it is
    is_newest: bool = False


class Schedule:
    def __init__(self, now: datetime) -> None:
        self.commits: list[CommitFacts] = []
        self.pulls: list[Pull] = []
        self.landmarks: dict[str, CommitFacts] = {}
        self.days: list[list[Push]] = []  # oldest first; the last is today
        self._random = Random(SEED)
        self._changes = read_table("changes.toml")
        self._backlog = self._ideas()
        self._run_id, self._is_broken = 7_204_110_000, False
        dates = _working_days(now.astimezone(UTC).date())
        self._commit(datetime.combine(dates[0], time(7), UTC), "Release 4.2", "platform")
        for age, day in zip(range(WORKING_DAYS, 0, -1), dates, strict=True):
            self.days.append(list(self._day(age, datetime.combine(day, time(7, 15), UTC))))
        self.days.append(list(self._today(now)))

    def _day(self, age: int, at: datetime) -> Iterator[Push]:
        for name in (name for name, landed in LANDED.items() if landed == age):
            pull = Pull(**self._changes["landmarks"][name])
            self._is_broken = False
            yield self._push(pull, at, age)
            # It was green on its own, and clashes with what landed meanwhile.
            self._is_broken = name == "breakage"
            yield self._merge(pull, at + timedelta(minutes=70), age)
            self.landmarks[name] = self.commits[-1]
        at += timedelta(minutes=75)
        for place in range(self._random.randint(5, 8)):
            # People push in bursts, so some runs are under way together.
            in_burst = place and self._random.random() < 0.2
            at += timedelta(seconds=self._random.randint(*((20, 110) if in_burst else (1500, 3900))))
            yield self._next(at, age)

    def _today(self, now: datetime) -> Iterator[Push]:
        for minutes in (290, 245, 244, 190):
            yield self._next(now - timedelta(minutes=minutes), 0)
        for minutes in (150, 110):
            yield self._push(next(self._backlog), now - timedelta(minutes=minutes), 0)
        newest = self._changes["newest"]
        pull = Pull(newest["title"], newest["team"], [newest["error"]])
        yield self._push(pull, now - timedelta(minutes=19), 0, is_newest=True)

    def _next(self, at: datetime, age: int) -> Push:
        still_open = [pull for pull in self.pulls if not pull.merge]
        waiting = [pull for pull in still_open if pull.updated_at and at - pull.updated_at >= REVIEW]
        approved = [pull for pull in waiting if not pull.pushes_left]
        if self._is_broken and approved and self._random.random() < 0.6:
            return self._merge(approved[0], at, age)
        if waiting and self._random.random() < len(still_open) / 7:
            pull = self._random.choice(waiting[:3])
            return self._push(pull, at, age) if pull.pushes_left else self._merge(pull, at, age)
        return self._push(next(self._backlog), at, age)

    def _push(self, pull: Pull, at: datetime, age: int, is_newest: bool = False) -> Push:
        if not pull.number:
            pull.number = self.pulls[-1].number + self._random.choice((1, 1, 2)) if self.pulls else 1180
            pull.opened_at = at
            self.pulls.append(pull)
        bug = pull.pushes_left.pop(0)
        pull.head_sha, pull.updated_at = self._sha(), at
        bugs = (*self._bugs_on_main, *([bug] if bug else []))
        base, is_final = self.commits[-1].sha, not pull.pushes_left
        return Push(self._id(), at, age, pull.title, pull.head_sha, pull, base, bugs, is_final, is_newest)

    def _merge(self, pull: Pull, at: datetime, age: int) -> Push:
        pull.merge = commit = self._commit(at, f"{pull.title} (#{pull.number})", pull.team)
        pull.updated_at = at
        return Push(self._id(), at, age, commit.title, commit.sha, bugs=self._bugs_on_main)

    def _commit(self, at: datetime, title: str, team: str) -> CommitFacts:
        parent = self.commits[-1].sha if self.commits else ""
        self.commits.append(CommitFacts(self._sha(), parent, at, title, f"{team}-team"))
        return self.commits[-1]

    @property
    def _bugs_on_main(self) -> tuple[str, ...]:
        return ("no_address",) if self._is_broken else ()

    def _sha(self) -> str:
        return self._random.randbytes(20).hex()

    def _id(self) -> int:
        self._run_id += self._random.randint(1_000, 90_000)
        return self._run_id

    def _ideas(self) -> Iterator[Pull]:
        """Endless: when all else is done, there are dependencies to update."""
        planned = [
            Pull(
                title,
                entry["team"],
                self._random.choices([[""], ["", ""], ["", "", ""], [LINT, ""]], [9, 8, 2, 1])[0],
            )
            for package, entry in self._changes["packages"].items()
            for title in [
                *entry["titles"],
                *(Template(chore).substitute(package=package) for chore in self._changes["chores"]),
            ]
        ]
        planned += [Pull(it["title"], it["team"], [it["error"], ""]) for it in self._changes["mistakes"]]
        self._random.shuffle(planned)
        updates = (
            f"Update {name} to {series}.{patch}"
            for patch in itertools.count(1)
            for name, series in map(str.split, self._changes["dependencies"])
        )
        while True:
            if planned and self._random.random() < 0.77:
                yield planned.pop()
            else:
                yield Pull(next(updates), "platform")


def _working_days(today: date) -> list[date]:
    earlier = (today - timedelta(days=back) for back in itertools.count(1))
    return sorted(itertools.islice((day for day in earlier if day.weekday() < 5), WORKING_DAYS))
