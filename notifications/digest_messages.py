"""Words the digest of the last seven whole days, for a channel's repository or for its owners."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from analysis.wording import count, percent
from history import links
from history.expressions import Among
from history.models import Fingerprint, Quarantine, Test
from history.queries.insights import Cost, owners_of
from history.queries.insights.costs import find_cost
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.triage.quarantines import quarantine_list
from notifications.messages import Json, Line, Message, Tone, short_name
from notifications.models import Channel
from notifications.news_messages import describe_cost

ROWS_SHOWN = 5  # in each list
MOST_IN_PAYLOAD = 100


@dataclass(frozen=True)
class _CostlyFlake:
    """Tests that flaked with one cause, the costliest first."""

    tests: list[Test]
    rate: Rate  # of the first
    cost: Cost  # of all


def write_digest(channel: Channel) -> Message:
    return _Digest(channel).message()


class _Digest:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._repository = channel.repository
        yesterday = timezone.now().date() - timedelta(days=1)
        self._week = RunScope(self._repository, days=6, last_day=yesterday)
        self._stats = PeriodStats(self._week)

    def message(self) -> Message:
        assert self._week.before
        now = self._runs_hit(self._stats)
        before = self._runs_hit(PeriodStats(self._week.before))
        tests = self._repository.tests.current()
        flaky = self._only_ours(list(tests.filter(state=State.FLAKY)))
        broken = self._only_ours(list(tests.filter(state=State.BROKEN)))
        days = (self._week.first_day, self._week.last_day)
        fixed = self._only_ours(list(tests.filter(state=State.RESOLVED, state_since__date__range=days)))
        costliest = self._costliest()
        overdue = self._overdue()
        url = links.to_repository(self._repository)

        lines = [
            Line(self._describe_trend(now, before)),
            Line(f"Now: {count(len(flaky), 'flaky test')}, and {len(broken):,} broken."),
        ]
        lines += _section("The costliest flakes", [self._flake_line(flake) for flake in costliest])
        lines += _section("Fixed", [Line(f"• {short_name(test.name)}", self._url(test)) for test in fixed])
        lines += _section("Overdue quarantines", [self._overdue_line(entry) for entry in overdue])
        lines.append(Line("", url, "Open the dashboard"))
        data = {
            "repository": self._repository.full_name,
            "url": url,
            "owners": self._channel.owners,
            "first_day": str(self._week.first_day),
            "last_day": str(self._week.last_day),
            "runs": now.runs,
            "runs_hit": now.flakes,
            "runs_before": before.runs,
            "runs_hit_before": before.flakes,
            "flaky_tests": len(flaky),
            "broken_tests": len(broken),
            "costliest": [self._flake_as_json(flake) for flake in costliest],
            "fixed": [self._test_as_json(test) for test in fixed[:MOST_IN_PAYLOAD]],
            "overdue": [self._overdue_as_json(entry) for entry in overdue[:MOST_IN_PAYLOAD]],
        }
        return Message(self._title(), Tone.INFO, lines, data)

    def _title(self) -> str:
        last_day = self._week.last_day
        assert last_day
        title = f"{self._repository.full_name}: flakes in the week to {last_day.day} {last_day:%B}"
        if self._channel.owners:
            title += f", for {' and '.join(self._channel.owners)}"
        return title

    def _only_ours(self, tests: list[Test]) -> list[Test]:
        """Return those that the channel is for."""
        owners = owners_of(self._repository, tests)
        return [test for test in tests if self._channel.wants_owners(owners[test.pk])]

    def _flaked_tests(self, stats: PeriodStats) -> list[Test]:
        flakes = stats.failures[stats.failures["is_flake"]]
        tests = self._repository.tests.filter(Among("pk", flakes["test"].unique().tolist()))
        return self._only_ours(list(tests.order_by("pk")))

    def _runs_hit(self, stats: PeriodStats) -> Rate:
        """Return how many runs the channel's flakes turned red, among all of the repository's."""
        totals = stats.days.sum()
        if not self._channel.owners:
            return Rate(int(totals["flaky_runs"]), int(totals["runs"]))
        failures = stats.failures
        is_ours = failures["test"].isin([test.pk for test in self._flaked_tests(stats)])
        red_runs = failures["run"][is_ours & failures["is_flake"] & ~failures["on_retry"]]
        return Rate(int(red_runs.nunique()), int(totals["runs"]))

    def _describe_trend(self, now: Rate, before: Rate) -> str:
        if not now.runs:
            return "No runs came in that week, so we can't say how flaky they were."
        whose = "Your flakes" if self._channel.owners else "Flakes"
        trend = f"{whose} turned {percent(now.value)} of runs red ({now.flakes:,} of {now.runs:,})"
        if not before.runs:
            return f"{trend}. The week before has no runs to compare with."
        earlier = f"{percent(before.value)} ({before.flakes:,} of {before.runs:,})"
        return f"{trend}, against {earlier} the week before."

    def _costliest(self) -> list[_CostlyFlake]:
        """Rank tests by the pull requests, and then the runs, that they hit. One cause takes one row."""
        tests = {test.pk: test for test in self._flaked_tests(self._stats)}
        failures = self._stats.failures
        flakes = failures[failures["is_flake"] & failures["test"].isin(list(tests))]
        specific = Fingerprint.objects.filter(Among("pk", flakes["fingerprint"].unique().tolist()))
        cluster_ids = dict(specific.filter(is_generic=False).values_list("pk", "cluster"))

        ranked = []
        for _, own in flakes.groupby("test"):
            test = tests[int(own["test"].iloc[0])]
            red = own[~own["on_retry"]]
            rank = (red["pull"][red["pull"] > 0].nunique(), red["run"].nunique(), len(own), -test.pk)
            usual_fingerprint_id = int(own["fingerprint"].mode().iloc[0])
            ranked.append((rank, test, cluster_ids.get(usual_fingerprint_id)))
        by_cause = defaultdict(list)
        for _, test, cluster_id in sorted(ranked, reverse=True):
            by_cause[cluster_id or test].append(test)
        return [self._with_cost(alike) for alike in list(by_cause.values())[:ROWS_SHOWN]]

    def _with_cost(self, tests: list[Test]) -> _CostlyFlake:
        test_ids = [test.pk for test in tests]
        test_ids += self._repository.tests.filter(Among("joined_to", test_ids)).values_list("pk", flat=True)
        flakes = self._repository.failures.counted().filter(Among("test", test_ids), is_flake=True)
        cost = find_cost(flakes.filter(self._week.run_filter("job__attempt__run__")))
        return _CostlyFlake(tests, self._stats.rates([tests[0].pk])[tests[0].pk], cost)

    def _overdue(self) -> list[Quarantine]:
        overdue = [entry.quarantine for entry in quarantine_list(self._repository) if entry.is_overdue]
        owners = owners_of(self._repository, [quarantine.test for quarantine in overdue])
        ours = []
        for quarantine in overdue:
            if self._channel.wants_owners([quarantine.owner, *owners[quarantine.test_id]]):
                ours.append(quarantine)
        return ours

    def _flake_line(self, flake: _CostlyFlake) -> Line:
        test = flake.tests[0]
        name = short_name(test.name)
        if len(flake.tests) > 1:
            name += f" and {len(flake.tests) - 1:,} more with its error"
        rate = f"flaked in {flake.rate.flakes:,} of {count(flake.rate.runs, 'run')}"
        text = f"• {name}: {rate}; {describe_cost(flake.cost.pulls_blocked, flake.cost.minutes_lost)}."
        owners = owners_of(self._repository, [test])[test.pk]
        if owners:
            text += f" Owned by {', '.join(owners)}."
        return Line(text, self._url(test))

    def _overdue_line(self, quarantine: Quarantine) -> Line:
        expired = f"{quarantine.expires_at.day} {quarantine.expires_at:%B}"
        text = f"• {short_name(quarantine.test.name)}: expired on {expired}. Owned by {quarantine.owner}."
        return Line(text, self._url(quarantine.test))

    def _url(self, test: Test) -> str:
        return links.to_test(self._repository, test.current_id)

    def _test_as_json(self, test: Test) -> Json:
        return {"id": test.pk, "name": test.name, "url": self._url(test)}

    def _flake_as_json(self, flake: _CostlyFlake) -> Json:
        return {
            "test": {**self._test_as_json(flake.tests[0]), **flake.rate._asdict()},
            "count": len(flake.tests),
            "pulls_blocked": flake.cost.pulls_blocked,
            "minutes_lost": flake.cost.minutes_lost,
        }

    def _overdue_as_json(self, quarantine: Quarantine) -> Json:
        return {
            "test": self._test_as_json(quarantine.test),
            "quarantine_owner": quarantine.owner,
            "expires_at": quarantine.expires_at.isoformat(),
        }


def _section(heading: str, rows: list[Line]) -> list[Line]:
    if not rows:
        return []
    lines = [Line(heading, is_heading=True), *rows[:ROWS_SHOWN]]
    if len(rows) > ROWS_SHOWN:
        lines.append(Line(f"… and {len(rows) - ROWS_SHOWN:,} more."))
    return lines
