"""Finds the news in tests' histories: flakes that began, worsened or ended, and breakages."""

from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from django.utils import timezone

from analysis.stats.enums import State
from analysis.stats.episodes import Episode
from analysis.stats.evidence import Evidence
from analysis.stats.fixes import check_fix
from analysis.stats.flakes import Flake
from analysis.stats.jobs import JobRun
from analysis.stats.observations import Observations
from analysis.stats.tries import FailedTry
from history.models import NewsItem, Repository
from history.timelines.loader import JOB_FAILURES, TestHistory

Kind = NewsItem.Kind

# A rise in a flake's rate is news for this long. The day that we put it on shifts as more runs come in,
# so a test's second rise within this time is taken for the same one.
RISE_IS_NEWS_FOR = timedelta(days=14)


def find_news_of_tests(repository: Repository, histories: list[TestHistory], since: float) -> list[NewsItem]:
    """Return what has happened to these tests from `since` on. Their new states must not be stored yet."""
    test_ids = [history.test_id for history in histories if history.test_id != JOB_FAILURES]
    old_states = dict(repository.tests.filter(pk__in=test_ids).values_list("pk", "state"))
    earlier_news = repository.news.filter(test__in=test_ids)
    known_breakages = set(earlier_news.filter(kind=Kind.BROKEN).values_list("key", flat=True))
    recent_rises = earlier_news.filter(kind=Kind.FLAKIER, at__gte=timezone.now() - RISE_IS_NEWS_FOR)
    rose_lately = set(recent_rises.values_list("test", flat=True))

    items = []
    for history in histories:
        if history.test_id not in old_states:
            continue
        news = _TestNews(history, State(old_states[history.test_id]), since)
        found = [
            news.failed_fix() or news.became_flaky(),
            news.resolved(),
            news.broke(),
            news.mended(known_breakages),
        ]
        if history.test_id not in rose_lately:
            found.append(news.became_flakier())
        items += [item for item in found if item]
    return items


def is_trusted(job: JobRun) -> bool:
    """False for a fork's pull request, in which a stranger could stage any failure, with any text.

    Merging it changes nothing here, so a flake that it showed is still news when it strikes again.
    """
    return not job.is_fork


class _TestNews:
    """Each public method returns one kind of news about a test, or None."""

    def __init__(self, history: TestHistory, old_state: State, since: float) -> None:
        self._test_id = history.test_id
        self._assessment = history.assessment
        self._state = history.assessment.state
        self._old_state = old_state
        self._since = since
        self._evidence = _trusted_oldest_first(list(history.assessment.all_flaking.evidence))

    def became_flaky(self) -> NewsItem | None:
        if self._state is not State.FLAKY or not self._has_just_flaked:
            return None
        first = self._evidence[0]
        if first.at >= self._since:
            return self._item(Kind.FLAKY, "first", first.failure, proof=first.proof, is_again=False)
        if self._old_state is State.RESOLVED:
            newest = self._evidence[-1]
            key = newest.failure.info.id
            return self._item(Kind.FLAKY, key, newest.failure, proof=newest.proof, is_again=True)
        return None

    def became_flakier(self) -> NewsItem | None:
        if self._state is not State.FLAKY or self._old_state is not State.FLAKY or not self._has_just_flaked:
            return None
        # Imported here because it needs SciPy, which is slow to load, and imports never get this far.
        from history.queries.insights.origins import find_rise

        rise = find_rise(Observations([self._assessment]))
        # A rise from nothing is the flake's beginning.
        if rise is None or not rise.before.flakes or rise.at < timezone.now() - RISE_IS_NEWS_FOR:
            return None
        failure = self._evidence[-1].failure
        rates = {"before": rise.before._asdict(), "since": rise.since._asdict()}
        return self._item(Kind.FLAKIER, failure.info.id, failure, rose_on=f"{rise.at:%Y-%m-%d}", **rates)

    def failed_fix(self) -> NewsItem | None:
        """The test has flaked as it did before its named fix, and that shows that the fix didn't hold."""
        for flake in self._assessment.flakes.values():
            disproving = flake.fix_check.disproving
            if len(disproving) == len(flake.evidence):
                continue  # it never flaked this way before the fix
            fresh = [proven for proven in _trusted_oldest_first(disproving) if proven.at >= self._since]
            if fresh and not self._had_failed_its_fix(flake):
                failure = fresh[0].failure
                return self._item(Kind.FIX_FAILED, failure.info.fixed_at, failure, proof=fresh[0].proof)
        return None

    def resolved(self) -> NewsItem | None:
        if self._state is not State.RESOLVED or self._old_state is State.RESOLVED or not self._evidence:
            return None
        flake = self._assessment.all_flaking
        resolved_at = flake.resolved_at()
        if resolved_at is None or resolved_at < self._since:
            return None
        failure = self._evidence[-1].failure
        return self._item(Kind.RESOLVED, failure.info.id, failure, clean_runs=flake.progress().clean_runs)

    def broke(self) -> NewsItem | None:
        if self._state is not State.BROKEN or self._old_state is State.BROKEN:
            return None
        # The failure that showed it to be a breakage may be a pull request's, and so in no episode.
        if not any(failure.job.finished >= self._since for failure in self._assessment.timeline.failures):
            return None
        episode = self._unended_episode()
        if episode is None:
            return None
        red_runs = len({failure.job.run for failure in episode.failures})
        return self._about_episode(
            Kind.BROKEN, episode, commit=episode.failures[0].job.sha, red_runs=red_runs
        )

    def mended(self, known_breakages: set[str]) -> NewsItem | None:
        """The test passes again or no longer runs. One whose job has merely stopped is not called mended."""
        if self._state is State.BROKEN:
            return None
        for episode in reversed(self._assessment.episodes):
            if episode.ended_by is None or episode.ended_by.finished < self._since:
                continue
            if self._old_state is State.BROKEN or self._key(episode.failures[0].info.id) in known_breakages:
                return self._about_episode(Kind.MENDED, episode, commit=episode.ended_by.sha, how="passes")

        unended = self._unended_episode()
        if unended and self._old_state is State.BROKEN and self._state in (State.SKIPPED, State.REMOVED):
            return self._about_episode(Kind.MENDED, unended, commit="", how=self._state)
        return None

    @property
    def _has_just_flaked(self) -> bool:
        return bool(self._evidence) and self._evidence[-1].at >= self._since

    def _had_failed_its_fix(self, flake: Flake) -> bool:
        """True if that was plain when it last flaked. A merge can show it too, but a merge makes no news."""
        earlier = [
            proven for proven in _trusted_oldest_first(list(flake.evidence)) if proven.at < self._since
        ]
        return bool(earlier and check_fix(earlier, self._assessment.modes, earlier[-1].at).disproving)

    def _unended_episode(self) -> Episode | None:
        """Return the one that failed last, of the episodes that no pass has ended."""
        unended = [episode for episode in self._assessment.episodes if episode.ended_by is None]
        return max(unended, key=_last_failed_at, default=None)

    def _about_episode(self, kind: Kind, episode: Episode, **details: Any) -> NewsItem:
        first = episode.failures[0]
        details["branch"] = first.job.branch
        details["broke_at"] = datetime.fromtimestamp(first.job.finished, UTC).isoformat()
        return self._item(kind, first.info.id, episode.failures[-1], **details)

    def _item(self, kind: Kind, key: object, failure: FailedTry, **details: Any) -> NewsItem:
        return NewsItem(
            kind=kind, key=self._key(key), test_id=self._test_id, failure_id=failure.info.id, details=details
        )

    def _key(self, within_test: object) -> str:
        return f"{self._test_id}:{within_test}"


def _trusted_oldest_first(evidence: list[Evidence]) -> list[Evidence]:
    trusted = [proven for proven in evidence if is_trusted(proven.failure.job)]
    return sorted(trusted, key=attrgetter("at"))


def _last_failed_at(episode: Episode) -> float:
    return episode.failures[-1].job.finished
