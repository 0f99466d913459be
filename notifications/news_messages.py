"""Words the news: what happened, how bad it is, whose it is, and where the evidence is."""

from datetime import timedelta
from functools import cached_property

from django.utils import timezone

from analysis.stats.rates import Rate
from analysis.wording import count, one_line
from history import links
from history.expressions import Among
from history.models import NewsItem, Repository
from history.queries.insights.costs import Cost, find_cost
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from notifications.messages import MOST_IN_PAYLOAD, Json, Line, Message, Tone, describe_owners, short_name
from notifications.news_openings import count_tests_and_jobs, what_happened
from verdicts.flake_rates import RATE_DAYS, describe_rate
from verdicts.news.branches import is_broken

Kind = NewsItem.Kind

NAMES_SHOWN = 5

_TONES = {
    Kind.FLAKY: Tone.WARNING,
    Kind.FLAKIER: Tone.WARNING,
    Kind.BROKEN: Tone.BAD,
    Kind.MENDED: Tone.GOOD,
    Kind.RESOLVED: Tone.GOOD,
    Kind.FIX_FAILED: Tone.BAD,
    Kind.QUARANTINE_EXPIRING: Tone.WARNING,
    Kind.QUARANTINE_NEW_FAILURE: Tone.BAD,
}
# For one test, and for several.
_TITLES = {
    Kind.FLAKY: ("{} became flaky", "{} became flaky"),
    Kind.FLAKIER: ("{} became much flakier", "{} became much flakier"),
    Kind.RESOLVED: ("{} has stopped flaking", "{} have stopped flaking"),
    Kind.FIX_FAILED: ("the fix for {} didn't hold", "the fix for {} didn't hold"),
    Kind.QUARANTINE_EXPIRING: ("the quarantine of {} expires soon", "the quarantines of {} expire soon"),
    Kind.QUARANTINE_NEW_FAILURE: (
        "{} failed in a new way, in quarantine",
        "{} failed in a new way, in quarantine",
    ),
}


class NewsWriter:
    def __init__(self, repository: Repository, owners_by_test: dict[int, tuple[str, ...]]) -> None:
        self._repository = repository
        self._owners_by_test = owners_by_test

    def owners_of(self, item: NewsItem) -> list[str]:
        """Return its test's owners in CODEOWNERS, and its quarantine's."""
        owners: list[str] = []
        if item.test:
            owners += self._owners_by_test[item.test.current_id]
        if "quarantine_owner" in item.details:
            owners.append(item.details["quarantine_owner"])
        return owners

    def write(self, items: list[NewsItem]) -> Message:
        """Return one message about these items, which are of one kind."""
        kind = Kind(items[0].kind)
        test_ids = [item.test.current_id for item in items if item.test]
        rates = self._stats.rates(test_ids) if test_ids else {}
        cost = self._cost(items)
        owners: set[str] = set()
        for item in items:
            owners.update(self.owners_of(item))
        url = self._evidence_url(items)

        lines = what_happened(self._repository, items)
        error = _error_of(items)
        if error:
            label = "The error was" if _TONES[kind] == Tone.GOOD else "Error"
            lines.append(Line(f"{label}: {error}"))
        lines += _how_bad(items, rates, cost)
        if test_ids:
            lines.append(Line(describe_owners(sorted(owners))))
        else:
            lines.append(Line("Owner: unknown, as no one test is to blame."))
        if len(items) > 1 or kind in (Kind.BROKEN, Kind.MENDED):
            lines += self._list_of(items)
        lines.append(Line("", url, "See the evidence"))

        data = {
            "repository": self._repository.full_name,
            "url": url,
            "owners": sorted(owners),
            "count": len(items),
            "pulls_hit": len(cost.pulls),
            "minutes_lost": cost.time_lost.minutes,
            "untimed_jobs": cost.time_lost.untimed_jobs,
            "items": [self._as_json(item, rates) for item in items[:MOST_IN_PAYLOAD]],
        }
        title, tone = self._title(items)
        return Message(f"{self._repository.full_name}: {title}", tone, lines, data)

    @cached_property
    def _stats(self) -> PeriodStats:
        return PeriodStats(RunScope(self._repository, RATE_DAYS))

    def _title(self, items: list[NewsItem]) -> tuple[str, Tone]:
        first = items[0]
        kind = Kind(first.kind)
        if kind == Kind.BROKEN:
            return f"{short_name(first.details['branch'])} is broken", Tone.BAD
        if kind == Kind.MENDED:
            branch = short_name(first.details["branch"])
            if is_broken(self._repository, first.details["branch"]):
                return f"{branch} is partly fixed, and still broken", Tone.WARNING
            if first.details["how"] != "passes":
                return f"what broke {branch} no longer runs", Tone.WARNING
            return f"{branch} is fixed", Tone.GOOD

        for_one, for_several = _TITLES[kind]
        if len(items) > 1:
            return for_several.format(count_tests_and_jobs(items)), _TONES[kind]
        if first.details.get("is_again"):
            return f"{_name_of(first)} is flaky again", _TONES[kind]
        return for_one.format(_name_of(first)), _TONES[kind]

    def _cost(self, items: list[NewsItem]) -> Cost:
        """Return what these tests' flakes have cost lately or, for a breakage, its errors."""
        since = timezone.now() - timedelta(days=RATE_DAYS)
        failures = self._repository.failures.counted().filter(at__gte=since)
        test_ids = {item.test.current_id for item in items if item.test}
        test_ids.update(
            self._repository.tests.filter(Among("joined_to", test_ids)).values_list("pk", flat=True)
        )
        if items[0].kind not in (Kind.BROKEN, Kind.MENDED):
            return find_cost(failures.filter(Among("test", test_ids), is_flake=True))
        fingerprint_ids = {item.failure.fingerprint_id for item in items if item.failure}
        broke_at = min(item.details["broke_at"] for item in items)
        return find_cost(failures.filter(Among("fingerprint", fingerprint_ids), at__gte=broke_at))

    def _list_of(self, items: list[NewsItem]) -> list[Line]:
        lines = []
        for item in items[:NAMES_SHOWN]:
            lines.append(Line(f"• {_name_of(item)}", self._url_of(item)))
        if len(items) > NAMES_SHOWN:
            lines.append(Line(f"… and {len(items) - NAMES_SHOWN:,} more."))
        return lines

    def _url_of(self, item: NewsItem) -> str:
        if item.test:
            return links.to_test(self._repository, item.test.current_id)
        assert item.failure
        attempt = item.failure.job.attempt
        return links.to_attempt(self._repository, attempt.run.key, attempt.number)

    def _evidence_url(self, items: list[NewsItem]) -> str:
        first = items[0]
        if len(items) == 1 or first.test is None:
            return self._url_of(first)
        if first.failure is None:
            return f"{links.to_repository(self._repository)}/quarantine"
        if _error_of(items):
            return links.to_cluster(self._repository, first.failure.fingerprint.cluster_id)
        return f"{links.to_repository(self._repository)}/tests"

    def _as_json(self, item: NewsItem, rates: dict[int, Rate]) -> Json:
        entry = {"test": None, "failure": None, "owners": self.owners_of(item), **item.details}
        if item.test:
            test = item.test.current
            entry["test"] = {
                "id": test.pk,
                "name": test.name,
                "state": test.state,
                "url": self._url_of(item),
                **rates[test.pk]._asdict(),
            }
        if item.failure:
            attempt = item.failure.job.attempt
            entry["failure"] = {
                "error": item.failure.fingerprint.title,
                "cluster": item.failure.fingerprint.cluster_id,
                "job": item.failure.job.name,
                "run": attempt.run.key,
                "url": links.to_attempt(self._repository, attempt.run.key, attempt.number),
            }
        return entry


def _how_bad(items: list[NewsItem], rates: dict[int, Rate], cost: Cost) -> list[Line]:
    kind = items[0].kind
    if kind in (Kind.BROKEN, Kind.MENDED):
        pulls = count(len(cost.pulls), "pull request") if cost.pulls else "No pull request"
        when = "so far" if kind == Kind.BROKEN else "while it was broken"
        return [Line(f"{pulls} failed the same way {when}.")]
    if kind == Kind.QUARANTINE_NEW_FAILURE:
        return [Line("The quarantine won't let such a failure through.")]

    lines = []
    worst = max(rates.values(), key=lambda rate: rate.value)
    if worst.flakes and kind not in (Kind.RESOLVED, Kind.FLAKIER):
        which = "It" if len(items) == 1 else "The worst of them"
        lines.append(Line(f"{which} {describe_rate(worst).lower()}."))
    lines.append(Line(f"Cost in {RATE_DAYS} days: {_describe_cost(cost)}."))
    return lines


def _describe_cost(cost: Cost) -> str:
    """For example "2 pull requests blocked, 35 CI minutes"."""
    words = "no pull request blocked"
    if cost.pulls_blocked:
        words = f"{count(cost.pulls_blocked, 'pull request')} blocked"
    if cost.time_lost.phrase:
        words += f", {cost.time_lost.phrase}"
    return words


def _error_of(items: list[NewsItem]) -> str:
    """Return the error that all the items share, or "" if they have several or none."""
    fingerprints = [item.failure.fingerprint for item in items if item.failure]
    if len({fingerprint.cluster_id for fingerprint in fingerprints}) != 1:
        return ""
    return one_line(fingerprints[0].title)


def _name_of(item: NewsItem) -> str:
    if item.test:
        return short_name(item.test.current.name)
    assert item.failure
    return f"The job {short_name(item.failure.job.name)}"
